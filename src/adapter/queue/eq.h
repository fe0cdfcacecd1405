/* The function's event queues, and the vectors that they raise. */
#pragma once

#include "engine/queue/eq.h"
#include "queue/queue.h"

struct eq {
    struct eq_ring ring; /* it has no memory once the EQ is disabled */
    struct queues *queues;
    struct list link;
    uint32_t holders; /* the table is one */
    uint32_t vector;
    uint16_t device; /* the type of the one that it was created for */
};

/*
 * Adds an armed EQ over all of `region`, which is a ring, and on success takes the region. The
 * vector exists. Returns the EQ's id, -ENOSPC or -ENOMEM.
 */
int eq_create(struct queues *queues, struct dma_region *region, uint32_t doorbell_page,
              uint32_t vector);

/* Frees the EQ's id and region. Those who still hold it may go on posting, to no effect. */
void eq_disable(struct eq *eq);
void eq_disable_all(struct queues *queues);

/* NULL if there is none. */
struct eq *eq_find(const struct queues *queues, uint32_t id);

/* The same, and keeps it from being freed until eq_put(). */
struct eq *eq_get(struct queues *queues, uint32_t id);
void eq_put(struct eq *eq);

/* Writes an entry, and raises the vector if the EQ is armed. A disabled EQ drops it. */
void eq_post(struct eq *eq, uint8_t type, uint32_t word0, uint32_t word1);

/* Harmless for NULL, both ways. */
static inline struct eq_ring *eq_ring_of(struct eq *eq)
{
    return eq ? &eq->ring : NULL;
}

static inline struct eq *eq_of(struct eq_ring *ring)
{
    return ring ? container_of(ring, struct eq, ring) : NULL;
}
