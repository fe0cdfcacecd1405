/*
 * Polls and arms MANA's own CQ. A send has no entry: the device reports an acknowledged PSN when
 * asked, and every request that ends at or before it is complete.
 */

#include "mana/cqe.h"
#include "queue/poll.h"

enum {
    KEEP_ALIVE_LAPS = 4,  /* the device needs a doorbell at least every 8 */
    SYNDROME_KIND = 0xe0, /* 0 is an ACK */
    ID_ROLE = 3,          /* an id's low bits say which of a queue pair's queues it is */
    ROLE_OTHER_SIDE = 1,  /* the responder's SQ, or the requester's RQ */
};

/* One call of poll. */
struct batch {
    struct cq *cq;
    struct ibv_wc *next, *end;
};

/* How far `psn` is after `other`; negative if it is before. Bits above 23 are ignored. */
static inline int32_t psn_distance(uint32_t psn, uint32_t other)
{
    return (int32_t)((psn - other) << 8) >> 8;
}

/* Each decoder returns true when it has finished with the entry. */

/* Hardware may write entries that stand for no request, and libmana passes over them. */
__attribute__((cold, noinline)) static bool skip(struct cq *cq, const char *why)
{
    poll_reject(cq, entry_at(&cq->ring, cq->ring.next, CQE), why);
    return true;
}

/* Completes the sends that end at or before `psn`. Returns false if the batch filled first. */
static inline bool retire_sends(struct batch *batch, struct qp *qp, uint32_t psn, uint32_t posted)
{
    struct work_queue *queue = &qp->send;
    const struct queue_request *last = NULL;
    uint32_t at = work_queue_oldest(queue);
    bool finished = true;

    for (; at != posted && psn_distance(psn, request_at(queue, at)->last_psn) >= 0; at++) {
        const struct queue_request *request = request_at(queue, at);

        if (request->signaled) {
            finished = batch->next != batch->end;
            if (!finished)
                break;
            complete_request(batch->next++, qp, request, 0, request->length);
        }
        last = request;
    }
    if (last) {
        __atomic_store_n(&qp->rollback->left, last->position / MANA_WQE_UNIT, __ATOMIC_RELAXED);
        atomic_store_explicit(&qp->oldest_psn, last->last_psn + 1, memory_order_relaxed);
        work_queue_retire(queue, at);
    }
    return finished;
}

static inline void ring_psn(const struct qp *qp, uint32_t psn)
{
    doorbell_ring(&qp->psn_doorbell, mana_doorbell_psn(qp->read.id, psn & MANA_PSN_MASK));
}

/* Asks for a report at the next signalled request, or the newest, or else the next one posted. */
static inline void ask_for_report(struct qp *qp, uint32_t posted)
{
    const struct work_queue *queue = &qp->send;
    uint32_t at = work_queue_oldest(queue);

    if (at != posted) {
        while (at + 1 != posted && !request_at(queue, at)->signaled)
            at++;
        ring_psn(qp, request_at(queue, at)->last_psn);
    } else {
        ring_psn(qp, atomic_load_explicit(&qp->oldest_psn, memory_order_relaxed));
    }
}

void native_start_sending(struct qp *qp, uint32_t psn)
{
    qp->send.cursor.psn = psn;
    qp->send.cursor.sequence = 1;
    atomic_store_explicit(&qp->oldest_psn, psn, memory_order_relaxed);
    ring_psn(qp, psn);
}

static inline bool decode_report(struct batch *batch, struct qp *qp, const union mana_rdma_cqe *cqe)
{
    const struct work_queue *queue = &qp->send;
    uint32_t posted = atomic_load_explicit(&queue->posted, memory_order_acquire);
    uint32_t psn = cqe->psn_reached.psn;
    uint32_t newest = posted != work_queue_oldest(queue)
                          ? request_at(queue, posted - 1)->last_psn
                          : atomic_load_explicit(&qp->oldest_psn, memory_order_relaxed) - 1;

    if (unlikely(qp->send_failed))
        return true;
    if (unlikely(MANA_GET(MANA_CQE_SYNDROME, cqe->psn_reached.acknowledge) & SYNDROME_KIND))
        skip(batch->cq, "a PSN report is not an ACK");
    else if (unlikely(psn_distance(psn, newest) > 0))
        skip(batch->cq, "no send has this PSN");
    else if (!retire_sends(batch, qp, psn, posted))
        return false;
    ask_for_report(qp, posted);
    return true;
}

static inline bool decode_receive(struct batch *batch, struct qp *qp, uint32_t type,
                                  const union mana_rdma_cqe *cqe)
{
    struct work_queue *queue = &qp->receive;
    uint32_t oldest = work_queue_oldest(queue);
    const struct queue_request *request = request_at(queue, oldest);
    struct ibv_wc *wc = batch->next;

    if (unlikely(!work_queue_outstanding(queue) || cqe->receive.position != request->position))
        return skip(batch->cq, "no receive is at this position");
    complete_request(wc, qp, request, 0, cqe->receive.length);
    if (type == MANA_CQE_SEND_INVALIDATE) {
        wc->wc_flags = IBV_WC_WITH_INV;
        wc->invalidated_rkey = cqe->receive.immediate;
    } else if (type != MANA_CQE_SEND) {
        wc->wc_flags = IBV_WC_WITH_IMM;
        wc->imm_data = htobe32(cqe->receive.immediate);
        wc->opcode = type == MANA_CQE_WRITE_IMMEDIATE ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
    }
    work_queue_retire(queue, oldest + 1);
    batch->next++;
    return true;
}

/* The oldest request that did not succeed takes the code, and the rest are flushed from here. */
static bool decode_error(struct batch *batch, struct work_queue *queue,
                         const union mana_rdma_cqe *cqe)
{
    struct qp *qp = queue->qp;
    uint32_t code = MANA_GET(MANA_CQE_VENDOR_CODE, cqe->control);
    uint32_t posted = atomic_load_explicit(&queue->posted, memory_order_acquire);

    if (!code)
        return skip(batch->cq, "an error has no code");
    if (queue == &qp->send) {
        if (!qp->send_failed && !retire_sends(batch, qp, cqe->error.packet - 1, posted))
            return false;
        if (batch->next == batch->end)
            return false;
        qp->send_failed = true;
    }
    uint32_t oldest = work_queue_oldest(queue);

    if (oldest != posted) {
        const struct queue_request *request = request_at(queue, oldest);

        if (code != MANA_ERROR_FLUSHED)
            atomic_store(&qp->failure, ((struct failure){(uint16_t)code, request->opcode}));
        complete_request(batch->next++, qp, request, code, 0);
        work_queue_retire(queue, oldest + 1);
    }
    flush_start(queue);
    SCOPED_LOCK(&context_of(qp->base.context)->lock);
    poll_queue_failure(context_of(qp->base.context), qp);
    return true;
}

static inline bool decode(struct batch *batch, const struct mana_cqe *entry)
{
    const union mana_rdma_cqe *cqe = (const void *)entry->data;
    uint32_t info = entry->info;
    uint32_t type = MANA_GET(MANA_CQE_TYPE, cqe->control);
    struct qp *qp = qp_table_get(&context_of(batch->cq->base.context)->qp_table, info);

    if (unlikely(!qp))
        return skip(batch->cq, "no such queue pair");
    /* As for libmana, any of a queue pair's ids will do for these. */
    if (type == MANA_CQE_PSN_REACHED && qp->send.cq == batch->cq)
        return decode_report(batch, qp, cqe);
    if (type >= MANA_CQE_SEND && type <= MANA_CQE_WRITE_IMMEDIATE && qp->receive.cq == batch->cq)
        return decode_receive(batch, qp, type, cqe);
    bool is_send = ((info & ID_ROLE) == ROLE_OTHER_SIDE) != !!(info & MANA_CQE_IS_SQ);
    struct work_queue *queue = is_send ? &qp->send : &qp->receive;

    if (type == MANA_CQE_ERROR && queue->cq == batch->cq)
        return decode_error(batch, queue, cqe);
    return skip(batch->cq, "the type is unknown, or wrong for its queue");
}

/* The device ignores an index that it has just seen, so each doorbell carries a later one. */
static void ring_cq(struct cq *cq, uint32_t index, bool arm)
{
    cq->rung = (int32_t)(index - cq->rung) > 0 ? index : cq->rung + 1;
    doorbell_ring(&cq->doorbell,
                  mana_doorbell_consumer(cq->ring.id, cq->rung, cq->ring.entries, arm));
}

__attribute__((noinline)) static int take_entries(struct cq *cq, int room, struct ibv_wc *wc)
{
    struct batch batch = {.cq = cq, .next = wc, .end = wc + MAX(room, 0)};
    struct entry_ring *ring = &cq->ring;
    enum entry_state state = ENTRY_READY;

    while (batch.next != batch.end && (state = entry_state(ring, ring->next, CQE)) == ENTRY_READY &&
           decode(&batch, entry_at(ring, ring->next, CQE)))
        ring->next++;
    int count = (int)(batch.next - wc);

    if (state == ENTRY_EMPTY && unlikely(flush_is_due(cq)))
        count += flush_poll(cq, room - count, batch.next);
    else if (unlikely(state == ENTRY_OVERWRITTEN) && !count)
        count = poll_overflowed(cq, room, wc);
    /* One short, so that arming next can name the true index. */
    if (unlikely((int32_t)(ring->next - cq->rung) >= (int32_t)(KEEP_ALIVE_LAPS * ring->entries)))
        ring_cq(cq, ring->next - 1, false);
    lock_release(&cq->lock);
    return count;
}

int native_poll(struct ibv_cq *base, int room, struct ibv_wc *wc)
{
    return poll_with(cq_of(base), room, wc, take_entries);
}

int native_arm(struct ibv_cq *base, int solicited_only)
{
    struct cq *cq = cq_of(base);

    if (solicited_only)
        return EOPNOTSUPP;
    if (!base->channel)
        return 0;
    lock_take(&cq->lock);
    atomic_store(&cq->armed, true);
    /* Ringing again would name an index that the device has not reached, and lose its event. */
    bool still_armed = (int32_t)(cq->rung - cq->ring.next) >= 0 &&
                       entry_state(&cq->ring, cq->rung, CQE) == ENTRY_EMPTY;

    if (!still_armed)
        ring_cq(cq, cq->ring.next, true);
    return poll_finish_arming(cq);
}
