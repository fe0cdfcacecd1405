/* Copies from one list of region ranges to another, by the shortest route that their memory has. */
#pragma once

#include "memory/batch.h"

enum {
    DMA_RANGES_MAX = 2048,
};

struct dma_range {
    struct dma_region *region;
    uint64_t offset;
    uint32_t length;
    bool ends_message;
};

struct dma_ranges {
    unsigned count;
    struct dma_range items[DMA_RANGES_MAX];
};

struct dma_relay {
    struct dma_ranges sides[2]; /* by direction: the source, then the sink */
    enum dma_direction asker;   /* the side whose program may be made to work */
    struct iovec bounce;        /* for when only two copies will do */
    uint64_t done;              /* bytes that have reached the sink */
    enum dma_direction failed;
};

/* Copies what the sink lists; the source lists as much or more. Returns 0 or a negative errno. */
int dma_relay_run(struct dma_relay *relay);
