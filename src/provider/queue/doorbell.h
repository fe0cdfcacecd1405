/* A queue's doorbell: a store to MANA's mapped page, or a call to the context's own engine. */
#pragma once

#include "context/context.h"

struct doorbell {
    void *target;        /* the page, or with `queue` the host */
    struct queue *queue; /* in the engine; NULL for a page */
    enum mana_doorbell offset;
};

static inline struct doorbell doorbell_of(struct context *context, enum mana_doorbell offset,
                                          struct queue *queue)
{
    return (struct doorbell){queue ? (void *)&context->host : context->doorbell_page, queue,
                             offset};
}

/* On hardware an EQ is rung through its device's page, at `offset` in the mapping's second half. */
static inline struct doorbell doorbell_of_eq(struct context *context, struct queue *queue,
                                             size_t offset)
{
    struct doorbell doorbell = doorbell_of(context, MANA_DOORBELL_EQ, queue);

    if (!queue)
        doorbell.target = (char *)doorbell.target + context->doorbell_bytes / 2 +
                          (offset & (context->doorbell_bytes / 2 - MANA_PAGE_SIZE));
    return doorbell;
}

/* Rings, after all earlier writes to the queue. */
static inline void doorbell_ring(const struct doorbell *doorbell, uint64_t value)
{
    if (doorbell->queue) {
        host_ring(doorbell->target, doorbell->queue, doorbell->offset, value);
    } else {
        vfio_barrier_to_device();
        *(volatile uint64_t *)((char *)doorbell->target + doorbell->offset) = value;
    }
}
