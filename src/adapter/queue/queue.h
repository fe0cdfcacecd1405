/* The ids of the function's rings, and the doorbell pages through which they are rung. */
#pragma once

#include "base/list.h"
#include "engine/queue/queue.h"
#include "memory/region.h"

struct interrupts;

enum {
    QUEUE_CQ_ID_LIMIT = 65536,
    QUEUE_EQ_ID_LIMIT = 65535, /* the last 16-bit id means "no EQ" */
    QUEUE_WQ_ID_LIMIT = 1 << 24,
    DOORBELL_PAGES = 4095,
    DOORBELL_DRIVER_PAGE = 0, /* of the hardware channel, and as a rule both devices */
};

/* The function's queues of all four types. */
struct queues {
    struct interrupts *interrupts; /* that the EQs raise */
    struct map by_type_and_id;     /* to be cleared once every queue has been removed */
    uint32_t last_id[MANA_QUEUE_EQ + 1];
    uint32_t page_users[DOORBELL_PAGES]; /* the queues that are rung through each page */
    bool page_allocated[DOORBELL_PAGES];
    uint32_t last_page;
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

/* Gives out a free page from `first` on, or returns -ENOSPC. */
int doorbells_allocate_page(struct queues *queues, uint32_t first);

static inline bool doorbells_page_is_allocated(const struct queues *queues, uint32_t page)
{
    return page == DOORBELL_DRIVER_PAGE || (page < DOORBELL_PAGES && queues->page_allocated[page]);
}

/* A 64-bit store at `offset` in a page. One that names no queue of that page is ignored. */
void doorbell_write(const struct queues *queues, uint32_t page, uint32_t offset, uint64_t value);
