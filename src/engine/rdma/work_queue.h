/* An SQ, RQ or SRQ, and the fetch of its next WQE. */
#pragma once

#include "base/list.h"
#include "engine/rdma/objects.h"

/* Positions count bytes and run free. */
struct engine_wq {
    struct queue queue;
    uint32_t producer;
    uint32_t consumer;
    uint32_t stride; /* 0 in MANA's own queues, whose WQEs are packed */
};

struct receive_queue {
    struct engine_wq ring;
    uint32_t pd;
    struct list waiters; /* struct agenda_waiter, woken by the next post */
    uint32_t users;
    uint32_t limit; /* of an SRQ: one event is raised when a message leaves fewer receives */
};

void engine_wq_init(struct engine_wq *wq, struct engine *engine, enum mana_queue_type type,
                    const struct ring_spec *ring,
                    void (*rung)(struct queue *queue, enum mana_doorbell doorbell, uint64_t value));

void receive_queue_init(struct receive_queue *queue, struct engine *engine, uint32_t pd,
                        const struct ring_spec *ring);

/* Goes on in another ring, which has the posted WQEs at the same positions. */
static inline void receive_queue_move(struct receive_queue *queue, const struct ring_spec *ring)
{
    queue->ring.queue.memory = ring->memory;
    queue->ring.queue.size = ring->size;
}

static inline bool engine_wq_is_empty(const struct engine_wq *wq)
{
    return wq->producer == wq->consumer;
}

/*
 * Copies the next WQE of a queue that is not empty into `wqe`, which has room for the largest, and
 * moves past it. Returns 0, or the vendor code of what is wrong with it.
 * When the next WQE cannot be found, the rest of the queue is dropped.
 */
uint16_t engine_wq_fetch(struct engine *engine, struct engine_wq *wq, void *wqe);
