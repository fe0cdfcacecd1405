/* Keeps each CQ's list of queues with requests to flush. */
#include "mana/cqe.h"
#include "queue/channel.h"
#include "queue/poll.h"
#include "queue/srq.h"

/* The SRQ that a receive queue stands for, or NULL. */
static struct srq *shared_behind(const struct work_queue *queue)
{
    return queue == &queue->qp->receive && queue->qp->base.srq ? srq_of(queue->qp->base.srq) : NULL;
}

void flush_schedule(struct work_queue *queue)
{
    struct cq *cq = queue->cq;
    const struct work_queue *held = shared_behind(queue) ? &shared_behind(queue)->queue : queue;

    pthread_mutex_lock(&cq->flush_lock);
    if (list_is_empty(&queue->flush_link))
        list_append(&cq->flushing, &queue->flush_link);
    atomic_store(&cq->flush_due, true);
    pthread_mutex_unlock(&cq->flush_lock);
    if (cq->base.channel && held->posted != held->retired && atomic_exchange(&cq->armed, false))
        channel_raise(cq);
}

void flush_start(struct work_queue *queue)
{
    enum gate open = work_queue_open_gate(queue->qp->base.qp_type);

    if (!atomic_compare_exchange_strong(&queue->gate, &open, GATE_FLUSHING))
        return;
    /* Pairs with announce(): the poller sees the request, or its poster the gate. */
    atomic_thread_fence(memory_order_seq_cst);
    flush_schedule(queue);
}

/* Once a post in progress has ended, none is left that the flush could miss. */
static void close_shared(struct srq *srq)
{
    lock_take(&srq->queue.lock);
    srq->queue.gate = GATE_CLOSED;
    lock_release(&srq->queue.lock);
}

/* The CQ's lock may be elided, so this reads the ring beside its poller. */
static void spare_finished_shared(struct context *context, const struct cq *cq)
{
    const struct entry_ring *ring = &cq->ring;
    uint32_t first = atomic_load(&cq->trailer->polled) + ring->entries;

    for (uint32_t at = first; entry_state(ring, at, CQE) == ENTRY_READY; at++) {
        struct ext_cqe cqe = *(const struct ext_cqe *)entry_at(ring, at, sizeof(cqe));
        const struct qp *qp = qp_table_get(&context->qp_table, cqe.qpn);

        if (cqe.type == EXT_CQE_RECEIVE && qp && qp->base.srq)
            srq_spare(srq_of(qp->base.srq), cqe.tag, cqe.position);
    }
}

void flush_context(struct context *context)
{
    struct map *srqs = &context->sources[SOURCE_SRQ];
    const struct event_source *source;

    for (size_t at = 0; (source = map_next(srqs, &at));)
        close_shared(srq_of(source->object));
    /* Any of its users' CQs may flush an SRQ, while another still holds a receive's own entry. */
    for (size_t at = 0; srqs->count && (source = map_next(&context->sources[SOURCE_CQ], &at));)
        spare_finished_shared(context, cq_of(source->object));
    for (size_t at = 0; (source = map_next(&context->sources[SOURCE_QP], &at));) {
        struct qp *qp = qp_of(source->object);

        flush_start(&qp->send);
        if (qp->base.srq)
            flush_schedule(&qp->receive);
        else
            flush_start(&qp->receive);
    }
}

void flush_stop(struct work_queue *queue)
{
    SCOPED_LOCK(&queue->cq->flush_lock);
    list_remove(&queue->flush_link);
}

static bool take_request(struct work_queue *queue, struct queue_request *request)
{
    uint32_t oldest = work_queue_oldest(queue);

    if (shared_behind(queue))
        return srq_take_any(shared_behind(queue), request);
    if (!work_queue_outstanding(queue))
        return false;
    *request = *request_at(queue, oldest);
    work_queue_retire(queue, oldest + 1);
    return true;
}

int flush_poll(struct cq *cq, int room, struct ibv_wc *wc)
{
    int count = 0;

    SCOPED_LOCK(&cq->flush_lock);
    list_for_each_safe (queue, &cq->flushing, struct work_queue, flush_link) {
        for (struct queue_request request; count < room && take_request(queue, &request); count++)
            complete_request(&wc[count], queue->qp, &request, MANA_ERROR_SOFTWARE_FLUSH, 0);
        if (count == room)
            break;
        list_remove(&queue->flush_link);
    }
    atomic_store(&cq->flush_due, !list_is_empty(&cq->flushing));
    return count;
}
