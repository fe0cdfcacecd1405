/* The ids of the function's rings, by which doorbells name them. */
#pragma once

#include "engine/queue/queue.h"
#include "memory/region.h"

/* The function's queues of all four types, by id. */
struct queues;
struct interrupts;

enum {
    QUEUE_CQ_ID_LIMIT = 65536,
    QUEUE_EQ_ID_LIMIT = 65535, /* the last 16-bit id means "no EQ" */
    QUEUE_WQ_ID_LIMIT = 1 << 24,
    QUEUE_DOORBELL_PAGES = 4095, /* every queue's page is below it */
};

/* EQs raise vectors of `interrupts`. Returns 0 or a negative errno. */
int queues_create(struct interrupts *interrupts, struct queues **created);

/* Every queue has been removed. */
void queues_destroy(struct queues *queues);

/*
 * An id that is free, or 0 if none is. An SQ or RQ id starts a free aligned block of four, and RQ
 * ids 0 to 3 are never given. Ids rotate, and RQ ids start at random, so an old one stays unused
 * for as long as can be. The id is not held until queues_add().
 */
uint32_t queues_next_id(struct queues *queues, enum mana_queue_type type);

/* Returns 0, -EEXIST or -ENOMEM. */
int queues_add(struct queues *queues, struct queue *queue);

/* Harmless for a queue that is not in the table. */
void queues_remove(struct queues *queues, struct queue *queue);

struct queue *queues_find(const struct queues *queues, enum mana_queue_type type, uint32_t id);

/* Whether any queue is rung through this page. */
bool queues_use_page(const struct queues *queues, uint32_t doorbell_page);

/* Whether `region` starts on a page and is a legal ring followed by `trailer` bytes. */
bool queue_region_is_ring(const struct dma_region *region, uint32_t trailer);
