/* Decides which ACKs wait for an answer. */
#include "engine/rdma/held_ack.h"

#include "engine/rdma/queue_pair.h"
#include "engine/rdma/sockets.h"

#define PROMPT_NS (20 * NS_PER_US)

enum {
    HOLD_POLLS = 16,
    MOST_NEEDED = 254,
};

void held_ack_forget(struct engine_qp *qp)
{
    list_remove(&qp->held_ack.waiter.link);
    qp->status->holds_ack = false;
}

/* A wait in vain may have lasted milliseconds, so it has to have been a rare one. */
static void note_miss(struct held_ack *held)
{
    held->needed = held->prompt > 4 * held->needed + 16 ? held->needed / 2
                                                        : MIN(2 * held->needed + 2, MOST_NEEDED);
    held->prompt = 0;
}

/*
 * A network may part the two packets, and then the answer arrives first. Verbs allow that, but
 * programs that take both completions from one channel often count on the usual order.
 */
static bool may_hold(const struct engine_qp *qp)
{
    return qp->held_ack.prompt > qp->held_ack.needed + 1 && !qp->receive_cq->was_armed &&
           roce_qp_owes_only_ack(&qp->roce);
}

bool held_ack_turn(struct engine_qp *qp)
{
    struct held_ack *held = &qp->held_ack;
    struct engine *engine = qp->engine;
    uint32_t messages = qp->roce.responder.msn - held->msn;
    bool was_held = qp->status->holds_ack, released = was_held && list_is_empty(&held->waiter.link);

    if (!engine_wq_is_empty(&qp->sq) || qp->roce.requester.index != qp->fetched - qp->oldest) {
        if (messages)
            held->prompt =
                messages == 1 && (was_held || engine_now(engine) - qp->heard_at < PROMPT_NS)
                    ? MIN(held->prompt + 1, UINT16_MAX)
                    : 0;
        held->msn = qp->roce.responder.msn;
        engine->sockets->joins_ack |= was_held;
    } else if (!released && messages == 1 && may_hold(qp)) {
        if (list_is_empty(&engine->held_acks))
            engine->hold_polls = HOLD_POLLS;
        engine->links.unsettled = true;
        agenda_wait(&engine->held_acks, &held->waiter);
        qp->status->receive_msn = qp->roce.responder.msn;
        qp->status->holds_ack = true;
        return true;
    } else if (was_held) {
        note_miss(held);
    }
    held_ack_forget(qp);
    return false;
}
