/* Doorbell pages: who holds them, and the shared slots that stand in for them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "extension/doorbell_slots.h"
#include "loop/loop.h"
#include "queue/queue.h"

struct doorbells;

enum {
    DOORBELL_PAGES = QUEUE_DOORBELL_PAGES,
    DOORBELL_DRIVER_PAGE = 0, /* of the hardware channel and both devices; never freed */
};

/* Becomes the loop's poller. Returns 0 or -ENOMEM. */
int doorbells_create(struct loop *loop, struct queues *queues, struct doorbells **created);

/* Every page's slots have been detached. */
void doorbells_destroy(struct doorbells *doorbells);

/* Gives out a page from `first` on that has no holder and no slots, or returns -ENOSPC. */
int doorbells_allocate_page(struct doorbells *doorbells, uint32_t first);
void doorbells_free_page(struct doorbells *doorbells, uint32_t page);

/* Frees every page. Slots stay attached: they belong to the bus. */
void doorbells_reset(struct doorbells *doorbells);

/* A 64-bit store at `offset` in a page. One that names no queue of that page is ignored. */
void doorbells_write(struct doorbells *doorbells, uint32_t page, uint32_t offset, uint64_t value);

/*
 * Lets `slots` stand in for a page, with `wake_fd` to end the loop's sleep. Both stay the caller's.
 * Returns 0, -EINVAL for no such page, -EEXIST if it has slots, or another errno.
 */
int doorbells_attach(struct doorbells *doorbells, uint32_t number, struct ext_doorbell_slots *slots,
                     int wake_fd);
void doorbells_detach(struct doorbells *doorbells, uint32_t number);

/* Whether the PF has given this page out. */
bool doorbells_page_is_allocated(const struct doorbells *doorbells, uint32_t page);

/*
 * Delivers now what waits in the page's slots, if it has any: for whoever is about to act on a
 * queue being empty. Queues' `rung` handlers run inside, so they only note positions and schedule
 * tasks.
 */
void doorbells_collect(struct doorbells *doorbells, uint32_t page);

/* Says that the page's program talks to another adapter. */
void doorbells_expect_packets(struct doorbells *doorbells, uint32_t page);

/*
 * Counts up or down those who must hear at once of receives posted through this page. After
 * counting up, collect once more: a receive may have been posted just before.
 */
void doorbells_want_receives(struct doorbells *doorbells, uint32_t number, bool wanted);
