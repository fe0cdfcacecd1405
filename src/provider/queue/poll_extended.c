/* Polls and arms an extended CQ, where each entry is one work completion. */
#include "queue/poll.h"
#include "queue/srq.h"

enum {
    /* mlx5 reports a RoCE datagram's network type in `sl`, and UCX 1.13 relies on that. */
    NETWORK_IPV4 = 2,
    NETWORK_IPV6 = 1,
};

/* Each decoder returns NULL, or why the entry cannot be. It changes nothing in that case. */

static inline const char *decode_send(struct cq *cq, struct qp *qp, const struct ext_cqe *cqe,
                                      struct ibv_wc *wc)
{
    struct work_queue *queue = &qp->send;
    uint32_t oldest = work_queue_oldest(queue);
    uint32_t distance = cqe->position - (oldest << queue->stride_shift);
    uint32_t passed = distance >> queue->stride_shift;

    if (unlikely(queue->cq != cq || !(cqe->last & MANA_CQE_IS_SQ)))
        return "a send completion is on the wrong queue";
    if (unlikely(passed >= work_queue_outstanding(queue) ||
                 passed << queue->stride_shift != distance))
        return "no send is at this position";
    complete_request(wc, qp, request_at(queue, oldest + passed), cqe->code, cqe->length);
    work_queue_retire(queue, oldest + passed + 1);
    return NULL;
}

static inline void describe_message(const struct ext_cqe *cqe, struct ibv_wc *wc)
{
    if (cqe->flags & EXT_CQE_IMMEDIATE) {
        wc->wc_flags = IBV_WC_WITH_IMM;
        wc->imm_data = htobe32(cqe->immediate);
    } else if (cqe->flags & EXT_CQE_INVALIDATED) {
        wc->wc_flags = IBV_WC_WITH_INV;
        wc->invalidated_rkey = cqe->immediate;
    }
    if (cqe->flags & EXT_CQE_WRITE)
        wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
    if (cqe->flags & EXT_CQE_XRC)
        wc->qp_num = cqe->source_qpn;
    if (cqe->flags & EXT_CQE_DATAGRAM) {
        wc->wc_flags |= IBV_WC_GRH;
        wc->src_qp = cqe->source_qpn;
        wc->sl = cqe->flags & EXT_CQE_IPV6 ? NETWORK_IPV6 : NETWORK_IPV4;
    }
}

static inline const char *decode_receive(struct cq *cq, struct qp *qp, const struct ext_cqe *cqe,
                                         struct ibv_wc *wc)
{
    struct work_queue *queue = &qp->receive;
    uint32_t oldest = work_queue_oldest(queue);

    if (unlikely(queue->cq != cq || (cqe->last & MANA_CQE_IS_SQ)))
        return "a receive completion is on the wrong queue";
    if (qp->base.srq) {
        struct queue_request request;

        if (unlikely(!srq_take(srq_of(qp->base.srq), cqe->tag, &request)))
            return "no shared receive has this tag";
        complete_request(wc, qp, &request, cqe->code, cqe->length);
    } else {
        if (unlikely(!work_queue_outstanding(queue) || cqe->position != oldest
                                                                            << queue->stride_shift))
            return "no receive is at this position";
        complete_request(wc, qp, request_at(queue, oldest), cqe->code, cqe->length);
        work_queue_retire(queue, oldest + 1);
    }
    if (cqe->flags & ~EXT_CQE_SOLICITED)
        describe_message(cqe, wc);
    return NULL;
}

static inline const char *decode(struct cq *cq, const struct ext_cqe *cqe, struct ibv_wc *wc)
{
    struct qp *qp = qp_table_get(&context_of(cq->base.context)->qp_table, cqe->qpn);

    if (unlikely(!qp || qp->base.qp_num != cqe->qpn))
        return "no such queue pair";
    if (cqe->type == EXT_CQE_SEND)
        return decode_send(cq, qp, cqe, wc);
    return likely(cqe->type == EXT_CQE_RECEIVE) ? decode_receive(cq, qp, cqe, wc) : "unknown type";
}

__attribute__((noinline)) static int take_entries(struct cq *cq, int room, struct ibv_wc *wc)
{
    struct entry_ring *ring = &cq->ring;
    enum entry_state state = ENTRY_READY;
    int count = 0;

    while (count < room && (state = entry_state(ring, ring->next, CQE)) == ENTRY_READY) {
        const struct ext_cqe *cqe = entry_at(ring, ring->next, CQE);
        const char *why = decode(cq, cqe, &wc[count]);

        if (unlikely(why)) {
            if (!count) { /* else the next poll meets it first */
                count = poll_reject(cq, cqe, why);
                ring->next++;
            }
            break;
        }
        cq->timestamp = cqe->timestamp;
        ring->next++;
        count++;
    }
    atomic_store_explicit(&cq->trailer->polled, ring->next - ring->entries, memory_order_release);
    if (unlikely(!count) && state != ENTRY_READY)
        count = state == ENTRY_EMPTY ? flush_poll(cq, room, wc) : poll_overflowed(cq, room, wc);
    lock_release(&cq->lock);
    return count;
}

int extended_poll(struct ibv_cq *base, int room, struct ibv_wc *wc)
{
    return poll_with(cq_of(base), room, wc, take_entries);
}

int extended_arm(struct ibv_cq *base, int solicited_only)
{
    struct cq *cq = cq_of(base);

    lock_take(&cq->lock);
    atomic_store_explicit(&cq->armed, true, memory_order_relaxed);
    atomic_fetch_add(solicited_only ? &cq->trailer->solicited_arms : &cq->trailer->arms, 1);
    /* Pairs with the adapter's fence between writing an entry and reading the counts. */
    atomic_thread_fence(memory_order_seq_cst);
    return poll_finish_arming(cq);
}
