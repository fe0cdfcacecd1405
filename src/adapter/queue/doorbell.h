/* Doorbell pages: which are given out, and what a store to one does. */
#pragma once

#include "queue/queue.h"

enum {
    DOORBELL_PAGES = QUEUE_DOORBELL_PAGES,
    DOORBELL_DRIVER_PAGE = 0, /* of the hardware channel and both devices; never freed */
};

/* All zeros has only the driver's page given out. */
struct doorbells {
    uint32_t last_allocated;
    bool allocated[DOORBELL_PAGES];
};

/* Gives out a free page from `first` on, or returns -ENOSPC. */
int doorbells_allocate_page(struct doorbells *doorbells, uint32_t first);

static inline bool doorbells_page_is_allocated(const struct doorbells *doorbells, uint32_t page)
{
    return page == DOORBELL_DRIVER_PAGE || (page < DOORBELL_PAGES && doorbells->allocated[page]);
}

/* A 64-bit store at `offset` in a page. One that names no queue of that page is ignored. */
void doorbell_write(const struct queues *queues, uint32_t page, uint32_t offset, uint64_t value);
