/* Doorbell pages: who holds them, and the shared slots that stand in for them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct doorbells;

/* Whether the PF has given this page out. */
bool doorbells_page_is_allocated(const struct doorbells *doorbells, uint32_t page);

/*
 * Delivers now what waits in the page's slots, if it has any: for whoever is about to act on a
 * queue being empty. Queues' `rung` handlers run inside, so they only note positions and schedule
 * tasks.
 */
void doorbells_collect(struct doorbells *doorbells, uint32_t page);

/*
 * Counts up or down those who must hear at once of receives posted through this page. After
 * counting up, collect once more: a receive may have been posted just before.
 */
void doorbells_want_receives(struct doorbells *doorbells, uint32_t page, bool wanted);
