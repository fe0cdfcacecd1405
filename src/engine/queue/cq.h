/* MANA's completion queues: entries with owner bits, armed by doorbell. */
#pragma once

#include "engine/queue/eq.h"

struct cq_ring {
    struct queue queue;
    struct eq_ring *eq; /* may be NULL */
    uint32_t entries;
    uint32_t producer; /* starts at `entries` */
    bool armed;
};

/* Sets up an unarmed CQ over a ring of `size` bytes. */
void cq_ring_init(struct cq_ring *cq, struct memory memory, uint32_t size, struct eq_ring *eq);

/*
 * Writes an entry's 60 data bytes and then its last word, and advances the producer. Overwrites
 * when the ring is full, as hardware does. Returns 0, or -EFAULT if the ring is no longer mapped.
 */
int cq_ring_write(struct cq_ring *cq, const void *data, uint32_t queue_id, bool is_sq);

/* If the CQ is armed, posts its completion event and disarms it. */
void cq_ring_notify(struct cq_ring *cq);

/* cq_ring_write(), then cq_ring_notify(). */
int cq_ring_post(struct cq_ring *cq, const void *data, uint32_t queue_id, bool is_sq);
