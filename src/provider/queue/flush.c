/* Keeps each CQ's list of queues with requests to flush. */
#include "queue/flush.h"

#include "mana/cqe.h"
#include "queue/poll.h"
#include "verbs/channel.h"
#include "verbs/srq.h"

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
    enum gate open = GATE_OPEN;

    if (!atomic_compare_exchange_strong(&queue->gate, &open, GATE_FLUSHING))
        return;
    /* Pairs with announce(): the poller sees the request, or its poster the gate. */
    atomic_thread_fence(memory_order_seq_cst);
    flush_schedule(queue);
}

void flush_start_shared(struct qp *qp)
{
    struct work_queue *shared = &srq_of(qp->base.srq)->queue;

    /* Once a post in progress has ended, none is left that the flush could miss. */
    lock_take(&shared->lock);
    shared->gate = GATE_CLOSED;
    lock_release(&shared->lock);
    flush_schedule(&qp->receive);
}

void flush_stop(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->cq->flush_lock);
    list_remove(&queue->flush_link);
    pthread_mutex_unlock(&queue->cq->flush_lock);
}

static bool take_request(struct work_queue *queue, struct request *request)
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

    pthread_mutex_lock(&cq->flush_lock);
    list_for_each_safe (queue, &cq->flushing, struct work_queue, flush_link) {
        for (struct request request; count < room && take_request(queue, &request); count++)
            complete_request(&wc[count], queue->qp, &request, MANA_ERROR_SOFTWARE_FLUSH, 0);
        if (count == room)
            break;
        list_remove(&queue->flush_link);
    }
    atomic_store(&cq->flush_due, !list_is_empty(&cq->flushing));
    pthread_mutex_unlock(&cq->flush_lock);
    return count;
}
