/* The ids of the function's rings, by which doorbells name them. */
#pragma once

#include "base/list.h"
#include "engine/queue/queue.h"
#include "memory/region.h"

struct interrupts;

enum {
    QUEUE_CQ_ID_LIMIT = 65536,
    QUEUE_EQ_ID_LIMIT = 65535, /* the last 16-bit id means "no EQ" */
    QUEUE_WQ_ID_LIMIT = 1 << 24,
    QUEUE_DOORBELL_PAGES = 4095, /* every queue's page is below it */
};

/* The function's queues of all four types. */
struct queues {
    struct interrupts *interrupts; /* that the EQs raise */
    struct map by_type_and_id;     /* to be cleared once every queue has been removed */
    uint32_t last_id[MANA_QUEUE_EQ + 1];
    uint32_t page_users[QUEUE_DOORBELL_PAGES]; /* the queues that are rung through each page */
    struct list eqs;
};

/* Returns 0 or a negative errno. */
int queues_init(struct queues *queues, struct interrupts *interrupts);

/*
 * An id that is free, or 0 if none is. An SQ or RQ id starts a free aligned block of four, and RQ
 * ids 0 to 3 are never given. Ids rotate, and RQ ids start at random, so an old one stays unused
 * for as long as can be. The id is not held until queues_add().
 */
uint32_t queues_next_id(struct queues *queues, enum mana_queue_type type);

/* Returns 0, -EEXIST or -ENOMEM. */
int queues_add(struct queues *queues, struct queue *queue);

/* Adds a queue under a new id, on a doorbell page. Returns 0, -ENOSPC or -ENOMEM. */
int queues_add_new(struct queues *queues, struct queue *queue, uint32_t doorbell_page);

/* Harmless for a queue that is not in the table. */
void queues_remove(struct queues *queues, struct queue *queue);

struct queue *queues_find(const struct queues *queues, enum mana_queue_type type, uint32_t id);

/* Whether `region` starts on a page and is a legal ring followed by `trailer` bytes. */
bool queue_region_is_ring(const struct dma_region *region, uint32_t trailer);
