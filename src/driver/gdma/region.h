/* DMA regions, which tell the PF a page list, and the memory behind them. */
#pragma once

#include "gdma/gdma.h"

/* A run of a mapping's pages. */
struct region_pages {
    const struct bus_mapping *mapping;
    uint64_t first_page;
    uint64_t offset; /* of the first byte, in the first page */
    uint64_t length;
};

/*
 * Sends the page list in as many messages as it needs. Nothing is left after a failure. An object
 * made from the region takes it over; otherwise the caller destroys it. Waits.
 */
int region_create(struct gdma *gdma, const struct region_pages *pages, uint64_t *handle,
                  struct refusal *why);

#define REGIONS_AT_ONCE 5

/*
 * Makes up to REGIONS_AT_ONCE regions, or after a failure none, with their first messages in flight
 * together. One of length 0 gets handle 0. Waits.
 */
int regions_create(struct gdma *gdma, const struct region_pages *pages, size_t count,
                   uint64_t *handles, struct refusal *why);

/* Destroys a region that no object took over. Handle 0 is nothing. Waits. */
void region_destroy(struct gdma *gdma, uint64_t handle);

/* Takes zeroed DMA memory from a context's arena. Waits. */
int dma_allocate(struct gdma *gdma, struct bus_context *context, uint64_t length,
                 struct bus_mapping **mapping, struct refusal *why);

/* Unmaps and frees memory that the adapter has stopped using. NULL is nothing. Waits. */
void dma_release(struct gdma *gdma, struct bus_mapping *mapping);
