/* What posting has in common in both formats: checks, locking, and one doorbell for each chain. */
#pragma once

#include "queue/poll.h"
#include "queue/refusal.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline))

/* The format's file defines these. A receive's encoder returns the position after it. */
typedef uint32_t receive_encoder(struct work_queue *queue, const struct ibv_recv_wr *wr,
                                 uint32_t sges);
ALWAYS_INLINE receive_encoder encode_receive;
ALWAYS_INLINE int encode_send(struct qp *qp, struct cursor *cursor, const struct ibv_send_wr *wr,
                              uint32_t count);
ALWAYS_INLINE void publish_sends(struct qp *qp);

/* Returns a positive errno if the request cannot go at `count`. Every queue takes one SGE. */
ALWAYS_INLINE int check_send(const struct qp *qp, uint32_t count, const struct ibv_send_wr *wr,
                             uint32_t sges)
{
    if (unlikely(wr->opcode >= (unsigned)OPERATIONS || !(qp->opcodes & (1U << wr->opcode))))
        return operation_refusal(qp->base.qp_type, wr->opcode);
    if (unlikely(sges > 1 && sges > qp->send.max_sge) &&
        !(operations[wr->opcode].traits & OPERATION_LOCAL))
        return EINVAL;
    return unlikely(work_queue_is_full(&qp->send, count)) ? ENOMEM : 0;
}

/* The fence, signalled and solicited bits of the first OOB word, in the order that verbs has. */
ALWAYS_INLINE uint32_t send_control_flags(const struct qp *qp, const struct ibv_send_wr *wr)
{
    _Static_assert(IBV_SEND_FENCE * MANA_SEND_FENCE == MANA_SEND_FENCE &&
                       IBV_SEND_SIGNALED * MANA_SEND_FENCE == MANA_SEND_SIGNALED &&
                       IBV_SEND_SOLICITED * MANA_SEND_FENCE == MANA_SEND_SOLICITED,
                   "one shift moves all three");
    return MANA_PUT(MANA_SEND_FENCE | MANA_SEND_SIGNALED | MANA_SEND_SOLICITED,
                    wr->send_flags | qp->forced_flags);
}

ALWAYS_INLINE void put_sge(void *place, const struct ibv_sge *sge)
{
    *(struct mana_sge *)place = (struct mana_sge){sge->addr, sge->lkey, sge->length};
}

/* Shows the poller the requests before `count`. Returns true if the device is to have them too. */
ALWAYS_INLINE bool announce(struct work_queue *queue, uint32_t count)
{
    /* Sequentially consistent, as a flush may start at any time: see flush_start(). */
    atomic_store(&queue->posted, count);
    if (likely(atomic_load(&queue->gate) != GATE_FLUSHING))
        return true;
    flush_schedule(queue);
    return false;
}

ALWAYS_INLINE int encode_any(struct qp *qp, struct cursor *cursor, const struct ibv_send_wr *wr)
{
    return likely(wr->num_sge == 1) ? encode_send(qp, cursor, wr, 1)
                                    : encode_send(qp, cursor, wr, (uint32_t)wr->num_sge);
}

ALWAYS_INLINE int post_chain(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad,
                             int (*encode)(struct qp *qp, struct cursor *cursor,
                                           const struct ibv_send_wr *wr))
{
    struct work_queue *queue = &qp->send;
    const struct ibv_send_wr *first = wr;

    lock_take(&queue->lock);
    int error = unlikely(work_queue_gate(queue) == GATE_CLOSED) ? EINVAL : 0;

    while (wr && !error) {
        error = encode(qp, &queue->cursor, wr);
        if (likely(!error))
            wr = wr->next;
    }
    if (likely(wr != first))
        publish_sends(qp);
    lock_release(&queue->lock);
    if (unlikely(error) && bad)
        *bad = wr;
    return unlikely(error) ? refuse_send(qp, wr, error) : 0;
}

NEVER_INLINE int post_sends(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    if (unlikely(qp->base.qp_type == IBV_QPT_XRC_SEND))
        return xrc_format.post_send(&qp->base, wr, bad);
    return post_chain(qp, wr, bad, encode_any);
}

/* Posts one request with one SGE in a straight line. Other chains, waits and refusals go above. */
static int post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    struct qp *qp = qp_of(base);
    struct work_queue *queue = &qp->send;

    if (unlikely(!wr || wr->next || wr->num_sge != 1 || !lock_try(&queue->lock)))
        return post_sends(qp, wr, bad);
    if (unlikely(work_queue_gate(queue) != GATE_OPEN || encode_send(qp, &queue->cursor, wr, 1))) {
        lock_release(&queue->lock);
        return post_sends(qp, wr, bad);
    }
    publish_sends(qp);
    lock_release(&queue->lock);
    return 0;
}

ALWAYS_INLINE void publish_receives(struct work_queue *queue, uint32_t position, uint32_t added)
{
    if (announce(queue, queue->cursor.count))
        doorbell_ring(&queue->doorbell, mana_doorbell_wq(queue->id, position) |
                                            MANA_PUT(MANA_DOORBELL_WQE_COUNT, added));
}

ALWAYS_INLINE int post_receives(struct work_queue *queue, struct ibv_recv_wr *wr,
                                struct ibv_recv_wr **bad, receive_encoder *encode)
{
    uint32_t position = 0;
    uint32_t added = 0;

    lock_take(&queue->lock);
    int error = unlikely(work_queue_gate(queue) == GATE_CLOSED) ? EINVAL : 0;

    for (; wr && !error; wr = wr->next, queue->cursor.count++, added++) {
        if (unlikely((uint32_t)wr->num_sge > queue->max_sge)) {
            error = EINVAL;
            break;
        }
        if (unlikely(work_queue_is_full(queue, queue->cursor.count))) {
            error = ENOMEM;
            break;
        }
        position = encode(queue, wr, (uint32_t)wr->num_sge);
    }
    if (likely(added))
        publish_receives(queue, position, added);
    lock_release(&queue->lock);
    if (unlikely(error) && bad)
        *bad = wr;
    return unlikely(error) ? refuse_receive(queue, wr, error) : 0;
}

NEVER_INLINE int post_own_receives(struct work_queue *queue, struct ibv_recv_wr *wr,
                                   struct ibv_recv_wr **bad)
{
    return post_receives(queue, wr, bad, encode_receive);
}

/* As post_send(). */
static int post_receive(struct ibv_qp *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    struct work_queue *queue = &qp_of(base)->receive;

    if (unlikely(!wr || wr->next || wr->num_sge != 1 || !lock_try(&queue->lock)))
        return post_own_receives(queue, wr, bad);
    if (unlikely(work_queue_gate(queue) == GATE_CLOSED ||
                 work_queue_is_full(queue, queue->cursor.count))) {
        lock_release(&queue->lock);
        return post_own_receives(queue, wr, bad);
    }
    uint32_t position = encode_receive(queue, wr, 1);

    queue->cursor.count++;
    publish_receives(queue, position, 1);
    lock_release(&queue->lock);
    return 0;
}
