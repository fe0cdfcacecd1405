/* MANA's completion queues: entries with owner bits, armed by doorbell. */
#pragma once

#include "queue/eq.h"

struct cq {
    struct queue queue;
    struct eq *eq; /* may be NULL */
    uint32_t entries;
    uint32_t producer; /* starts at `entries` */
    bool armed;
};

/*
 * Sets up an unarmed CQ over the first `size` bytes of `region` and adds it to the table under a
 * new id. The caller keeps the region and its hold on the EQ. Returns 0, -ENOSPC or -ENOMEM.
 */
int cq_open(struct cq *cq, struct queues *queues, struct dma_region *region, uint32_t size,
            struct eq *eq, uint32_t doorbell_page);
void cq_close(struct cq *cq, struct queues *queues);

/*
 * Writes an entry's 60 data bytes and then its last word, and advances the producer. Overwrites
 * when the ring is full, as hardware does. Returns 0, or -EFAULT if the ring is no longer mapped.
 */
int cq_write(struct cq *cq, const void *data, uint32_t queue_id, bool is_sq);

/* If the CQ is armed, posts its completion event and disarms it. */
void cq_notify(struct cq *cq);

/* cq_write(), then cq_notify(). */
int cq_post(struct cq *cq, const void *data, uint32_t queue_id, bool is_sq);
