/* Works out which rule a refused request broke. */
#include "queue/refusal.h"

#include <stdarg.h>
#include <stdio.h>

#include "host/readiness.h"

enum rule {
    SEND_STATE,
    SEND_FULL,
    SEND_OPCODE,
    SEND_SEGMENTS,
    SEND_INLINE,
    SEND_OTHER,
    BATCH_OTHER,
    RECEIVE_STATE,
    RECEIVE_FULL,
    RECEIVE_SEGMENTS,
    RULES,
};

_Static_assert((int)RULES <= (int)WATCH_REFUSALS, "each has its place");

struct post_refusal {
    const char *verb;
    const struct work_queue *queue;
    int error;
};

PRINTF_LIKE(3, 4)
static int note(const struct post_refusal *refusal, enum rule rule, const char *format, ...)
{
    const struct ibv_pd *pd = (const void *)refusal->queue->pd; /* which starts with its base */
    struct context *context = context_of(pd->context);
    struct watch *watch = &context->watch;
    const struct qp *qp = refusal->queue->qp;
    va_list arguments;

    if ((atomic_load_explicit(&watch->refusals_seen, memory_order_relaxed) >> rule & 1) ||
        context->disowned || (atomic_fetch_or(&watch->refusals_seen, 1U << rule) >> rule & 1))
        return refusal->error;
    SCOPED_LOCK(&context->lock);
    char *text = watch->refusals[watch->refusal_count++];
    const size_t room = sizeof(watch->refusals[0]);
    int used = snprintf(text, room, "%s was refused (%s): ", refusal->verb,
                        strerrorname_np(refusal->error));

    if (qp)
        used += snprintf(text + used, room - used, "queue pair %u: ", qp->base.qp_num);
    va_start(arguments, format);
    vsnprintf(text + used, room - used, format, arguments);
    va_end(arguments);
    watch->nudges++;
    readiness_set(&watch->nudge);
    return refusal->error;
}

static uint64_t length_of(const struct ibv_send_wr *wr)
{
    uint64_t length = 0;

    for (int i = 0; i < wr->num_sge; i++)
        length += wr->sg_list[i].length;
    return length;
}

/* `wr` is NULL for a batch. */
static int note_send(const char *verb, struct qp *qp, const struct ibv_send_wr *wr, int error)
{
    const struct post_refusal refusal = {verb, &qp->send, error};

    if (work_queue_gate(&qp->send) == GATE_CLOSED)
        return note(&refusal, SEND_STATE, "it sends only from RTS on");
    if (error == ENOMEM)
        return note(&refusal, SEND_FULL,
                    "its send queue of %u is full; a request leaves it when its completion, or a "
                    "later one, is polled",
                    qp->send.depth);
    if (!wr)
        return note(&refusal, BATCH_OTHER,
                    "a request lacks its data or address, or passes a limit of the queue pair");
    if (wr->opcode >= (unsigned)OPERATIONS || !(qp->opcodes & (1U << wr->opcode)))
        return note(&refusal, SEND_OPCODE, "opcode is %d, which %s does not have", wr->opcode,
                    error == EOPNOTSUPP ? "the device" : "its type");
    bool has_data = !(operations[wr->opcode].traits & OPERATION_LOCAL);

    if (has_data && (uint32_t)wr->num_sge > MAX(qp->send.max_sge, 1))
        return note(&refusal, SEND_SEGMENTS, "num_sge is %d, but max_send_sge is %u", wr->num_sge,
                    qp->send.max_sge);
    if (has_data && (wr->send_flags & IBV_SEND_INLINE) && length_of(wr) > qp->max_inline)
        return note(&refusal, SEND_INLINE, "%ju bytes are inline, but max_inline_data is %u",
                    (uintmax_t)length_of(wr), qp->max_inline);
    return note(&refusal, SEND_OTHER,
                "the length, address handle or window is not valid for opcode %d", wr->opcode);
}

int refuse_send(struct qp *qp, const struct ibv_send_wr *wr, int error)
{
    return note_send("ibv_post_send", qp, wr, error);
}

int refuse_batch(struct qp *qp, int error)
{
    return note_send("ibv_wr_complete", qp, NULL, error);
}

int refuse_receive(struct work_queue *queue, const struct ibv_recv_wr *wr, int error)
{
    const struct post_refusal refusal = {queue->qp ? "ibv_post_recv" : "ibv_post_srq_recv", queue,
                                         error};

    if (work_queue_gate(queue) == GATE_CLOSED)
        return note(&refusal, RECEIVE_STATE, "%s",
                    !queue->qp            ? "the device has gone"
                    : queue->qp->base.srq ? "it takes its receives from an SRQ"
                                          : "it takes receives only from INIT on");
    if (error == ENOMEM)
        return note(&refusal, RECEIVE_FULL, "its receive queue of %u is full", queue->depth);
    return note(&refusal, RECEIVE_SEGMENTS, "num_sge is %d, but the limit is %u", wr->num_sge,
                queue->max_sge);
}
