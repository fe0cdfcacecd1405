/* Shared receive queues. */
#pragma once

#include "context/async.h"
#include "engine/rdma/work_queue.h"
#include "queue/work_queue.h"

/* Receives complete in any order, so each has a tag that says where its record is. */
struct srq {
    struct ibv_srq base;
    struct work_queue queue;
    uint32_t *free_tags;   /* a ring: taken at the count posted, returned at the count retired */
    struct lock take_lock; /* among the pollers of different CQs */
    atomic_uint flushed;   /* the tags below this have been */
    struct receive_queue hosted;
    struct event_source source;
    atomic_uint users;
    struct ibv_qp *xrc; /* of an XRC SRQ: the queue pair that has its number and CQ */
};

static inline struct srq *srq_of(struct ibv_srq *base)
{
    return container_of(base, struct srq, base);
}

/* Completes the receive with this tag and gives its record. Returns false if none is posted. */
static inline bool srq_take(struct srq *srq, uint32_t tag, struct queue_request *request)
{
    struct work_queue *queue = &srq->queue;

    lock_take(&srq->take_lock);
    bool posted = tag <= queue->request_mask && work_queue_outstanding(queue) &&
                  queue->requests[tag].signaled;

    if (likely(posted)) {
        uint32_t retired = work_queue_oldest(queue);

        *request = queue->requests[tag];
        queue->requests[tag].signaled = false;
        srq->free_tags[retired & queue->request_mask] = tag;
        work_queue_retire(queue, retired + 1);
    }
    lock_release(&srq->take_lock);
    return posted;
}

/* Keeps the receive that was posted at `position` from being flushed. The SRQ takes no more. */
static inline void srq_spare(struct srq *srq, uint32_t tag, uint32_t position)
{
    struct work_queue *queue = &srq->queue;

    lock_take(&srq->take_lock);
    if (tag <= queue->request_mask && queue->requests[tag].position == position)
        queue->requests[tag].finished = true;
    lock_release(&srq->take_lock);
}

/* As srq_take(), for some unfinished receive of an SRQ that takes no more. */
static inline bool srq_take_any(struct srq *srq, struct queue_request *request)
{
    while (srq->flushed <= srq->queue.request_mask) {
        uint32_t tag = srq->flushed++;

        if (tag <= srq->queue.request_mask && !srq->queue.requests[tag].finished &&
            srq_take(srq, tag, request))
            return true;
    }
    return false;
}
