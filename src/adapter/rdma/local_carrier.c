/*
 * Carries requests between this adapter's own queue pairs. There are no packets to lose, but a
 * peer that is not ready costs the same waits and retries, and ends in the same errors.
 */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "mana/cqe.h"
#include "rdma/carrier.h"
#include "rdma/device.h"
#include "rdma/keys.h"
#include "rdma/local_copy.h"
#include "rdma/requester.h"
#include "transport/waits.h"

enum stall {
    STALL_NONE,
    STALL_NO_RECEIVE,
    STALL_NO_ANSWER,
};

struct local {
    struct qp *qp;
    uint32_t offset; /* how much of the oldest request has gone */
    enum stall stall;
    uint8_t retries_used, rnr_retries_used;
    struct ext_fault silence; /* why there was no answer */
    struct loop_timer timer;
    struct receive_waiter waiter;
};

static void end_stall(struct local *local)
{
    if (local->stall == STALL_NONE)
        return;
    local->stall = STALL_NONE;
    loop_cancel_timer(local->qp->rdma->setup.loop, &local->timer);
    receive_waiter_cancel(&local->waiter);
}

static void stall(struct local *local, enum stall why, uint64_t delay_ns)
{
    end_stall(local);
    local->stall = why;
    if (delay_ns)
        loop_set_timer(local->qp->rdma->setup.loop, &local->timer, clock_now_ns() + delay_ns);
}

static void timer_expired(struct loop_timer *timer)
{
    struct local *local = container_of(timer, struct local, timer);
    struct qp *qp = local->qp;
    bool unanswered = local->stall == STALL_NO_ANSWER;

    end_stall(local);
    qp->rdma->counters.mana[MANA_COUNTER_REQUESTER_TIMEOUT] += unanswered;
    if (unanswered && local->retries_used++ >= qp->attributes.retries) {
        struct ext_fault fault = local->silence; /* failing frees `local` */

        requester_fail(qp, &fault);
        return;
    }
    qp->counters[EXT_QP_COUNTER_RETRIES]++;
    loop_schedule(qp->rdma->setup.loop, &qp->task);
}

static bool would_answer(const struct qp *qp, const struct qp *peer, struct ext_fault *fault)
{
    const struct path *path = &qp->attributes.path;
    uint8_t retries = qp->attributes.retries;

    if (!rdma_has_address(qp->rdma, path->destination_gid))
        return fault_because(fault, EXT_FAULT_PEER_SILENT, retries, UINT64_MAX);
    if (!peer || peer->type != qp->type)
        return fault_because(fault, EXT_FAULT_PEER_MISSING, retries, 0);
    if (!qp_receives(peer))
        return fault_because(fault, EXT_FAULT_PEER_STATE, retries, peer->state);
    if (peer->attributes.peer_qpn != qp->qpn || peer->carrier != qp->carrier ||
        memcmp(peer->attributes.path.destination_gid, path->source_gid, 16) != 0 ||
        memcmp(peer->attributes.path.source_gid, path->destination_gid, 16) != 0)
        return fault_because(fault, EXT_FAULT_PEER_ELSEWHERE, retries, peer->attributes.peer_qpn);
    if (qp->type == QP_RC && peer->receive_psn != qp->send_psn)
        return fault_because(fault, EXT_FAULT_PEER_PSN, qp->send_psn, peer->receive_psn);
    return true;
}

/* On UC a message that the peer does not take is lost, and its sender never knows. */
static void lose(struct local *local)
{
    local->offset = 0;
    requester_complete(local->qp);
}

static void wait_for_answer(struct local *local, struct request *request)
{
    struct qp *qp = local->qp;

    if (!requester_check(qp, request)) {
        requester_fail(qp, NULL);
        return;
    }
    qp->rdma->counters.extended[EXT_PORT_UNDELIVERABLE]++;
    if (qp->type == QP_UC) {
        lose(local);
        return;
    }
    local->offset = 0;
    local->silence.code = MANA_ERROR_RETRIES_EXCEEDED;
    stall(local, STALL_NO_ANSWER, roce_ack_timeout_ns(qp->attributes.ack_timeout));
}

/* A posted receive ends the wait at once, so the timer only serves to count retries. */
static void wait_for_receive(struct local *local, struct qp *peer)
{
    struct qp *qp = local->qp;
    uint8_t limit = qp->attributes.rnr_retries;
    bool forever = limit == QP_RNR_RETRY_FOREVER;

    if (local->stall != STALL_NO_RECEIVE) {
        qp->counters[EXT_QP_COUNTER_RNR_NAKS]++;
        qp->rdma->counters.mana[MANA_COUNTER_REQUESTER_RNR_NAK]++;
        qp->rdma->counters.mana[MANA_COUNTER_RESPONDER_RNR_NAK]++;
        if (!forever && local->rnr_retries_used++ >= limit) {
            requester_fail(qp, &(struct ext_fault){
                                   .reason = EXT_FAULT_NO_RECEIVE,
                                   .code = MANA_ERROR_RNR_RETRIES_EXCEEDED,
                                   .detail = {limit, peer->attributes.rnr_timer},
                               });
            return;
        }
        stall(local, STALL_NO_RECEIVE, forever ? 0 : roce_rnr_wait_ns(peer->attributes.rnr_timer));
    }
    receive_queue_wait(peer->receives, &local->waiter);
}

static void be_refused(struct local *local, struct qp *peer, enum verdict verdict)
{
    static const uint16_t naks[] = {
        [VERDICT_INVALID] = MANA_ERROR_NAK_INVALID_REQUEST,
        [VERDICT_ACCESS] = MANA_ERROR_NAK_ACCESS,
        [VERDICT_OPERATION] = MANA_ERROR_NAK_OPERATION,
    };
    struct qp *qp = local->qp;
    struct ext_fault fault = peer->refusal;
    /* A QP may be its own peer, so the request ends before the peer is flushed. */
    bool peer_fails = responder_report(peer);

    fault.code = naks[verdict];
    fault.flags = (fault.flags & EXT_FAULT_LOCAL_KEY) | EXT_FAULT_AT_PEER;
    if (qp->type == QP_UC)
        lose(local);
    else
        requester_fail(qp, &fault);
    if (peer_fails)
        qp_fail(peer);
}

static void send_batch(struct local *local, struct qp *peer)
{
    struct qp *qp = local->qp;
    uint32_t oldest = qp->oldest;
    struct local_outcome outcome = local_copy(qp, peer, &local->offset);

    local->retries_used = 0;
    if (qp->oldest != oldest || outcome.verdict != VERDICT_NOT_READY) {
        local->rnr_retries_used = 0;
        end_stall(local);
    }
    if (outcome.requester_failed) {
        local->offset = 0;
        requester_fail(qp, NULL);
    } else if (outcome.verdict == VERDICT_NOT_READY) {
        if (qp->type == QP_UC)
            lose(local);
        else
            wait_for_receive(local, peer);
    } else if (outcome.verdict == VERDICT_OWNER_GONE) {
        responder_report(peer);
        qp_fail(peer);
    } else if (outcome.verdict != VERDICT_ACCEPTED) {
        be_refused(local, peer, outcome.verdict);
    }
}

static void run(struct qp *qp)
{
    struct local *local = qp->carrier_state;
    struct request *request = requester_get(qp, 0);

    if (!request || local->stall == STALL_NO_ANSWER || local->waiter.queue)
        return;
    struct qp *peer = rdma_find_qp(qp->rdma, qp->attributes.peer_qpn);

    if (operation_is_local(request->message.operation)) {
        if (requester_run_local(qp))
            requester_complete(qp);
        else
            requester_fail(qp, NULL);
    } else if (would_answer(qp, peer, &local->silence)) {
        send_batch(local, peer);
    } else {
        wait_for_answer(local, request);
    }
    /* Other QPs get their turn before the next batch. */
    if (qp->carrier && local->stall == STALL_NONE && requester_get(qp, 0))
        loop_schedule(qp->rdma->setup.loop, &qp->task);
}

static int open_qp(UNUSED struct carrier *carrier, struct qp *qp)
{
    struct local *local = calloc(1, sizeof(*local));

    if (!local)
        return -ENOMEM;
    local->qp = qp;
    local->timer.expired = timer_expired;
    local->waiter.task = &qp->task;
    qp->carrier_state = local;
    return 0;
}

static void close_qp(struct qp *qp)
{
    end_stall(qp->carrier_state);
    free(qp->carrier_state);
    qp->carrier_state = NULL;
}

/* It reads the QP's attributes and keeps its PSNs in place, so it has nothing to bring up to date.
 */
static void modified(UNUSED struct qp *qp, UNUSED enum qp_state previous)
{
}

static void sync_qp(UNUSED struct qp *qp)
{
}

static bool is_idle(const struct qp *qp)
{
    return qp->oldest == qp->fetched;
}

struct carrier local_carrier = {
    .open = open_qp,
    .close = close_qp,
    .modified = modified,
    .run = run,
    .is_idle = is_idle,
    .sync = sync_qp,
};
