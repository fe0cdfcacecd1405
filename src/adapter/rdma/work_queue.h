/* An RDMA SQ or RQ: its place in the queue table, and the fetch of its next WQE. */
#pragma once

#include "queue/queue.h"

struct rdma;

/* Positions count bytes and run free. */
struct work_queue {
    struct queue queue;
    uint32_t producer;
    uint32_t consumer;
    uint32_t stride; /* 0 in MANA's own queues, whose WQEs are packed */
};

/* What a create command says of one queue. */
struct work_queue_plan {
    enum mana_queue_type type;
    uint32_t id;
    uint32_t doorbell_page;
    uint64_t region;
    uint32_t trailer; /* bytes after the ring */
    bool extended;
    uint32_t stride;
    void (*rung)(struct queue *queue, enum mana_doorbell doorbell, uint64_t value);
};

/*
 * Checks the plan and enters a zeroed queue in the table. Returns 0 or the status that refuses it.
 * The region is only borrowed: the command takes it once nothing more can fail.
 */
uint32_t work_queue_open(struct rdma *rdma, struct work_queue *wq,
                         const struct work_queue_plan *plan);

/* Leaves the table, and destroys the region if it was taken. Harmless for a zeroed queue. */
void work_queue_close(struct rdma *rdma, struct work_queue *wq, bool region_taken);

static inline bool work_queue_is_empty(const struct work_queue *wq)
{
    return wq->producer == wq->consumer;
}

/*
 * Copies the next WQE of a queue that is not empty into `wqe`, which has room for the largest, and
 * moves past it. Returns 0 and its size in `used`, or the vendor code of what is wrong with it.
 * When the next WQE cannot be found, the rest of the queue is dropped.
 */
uint16_t work_queue_fetch(struct rdma *rdma, struct work_queue *wq, void *wqe, uint32_t *used);

/* Takes a doorbell's position. */
void work_queue_advance(struct work_queue *wq, uint32_t producer);
