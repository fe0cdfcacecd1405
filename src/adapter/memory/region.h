/* DMA regions: a range of bytes over a list of pages, which may be scattered on the bus. */
#pragma once

#include "base/map.h"

#include "memory/space.h"

/* Pages that follow each other on the bus, kept as one. */
struct dma_extent {
    uint64_t offset; /* in the page list's bytes */
    uint64_t iova;
};

struct dma_region {
    struct dma_space *space;
    uint64_t length;
    uint64_t first_offset; /* of byte 0 in the first page */
    uint32_t page_shift;
    uint32_t pages_missing;
    uint64_t listed; /* bytes of the pages so far */
    struct dma_extent *extents;
    size_t extent_count, extent_capacity;
    struct dma_span { /* the last translation: bytes that lie together in one mapping */
        uint64_t generation, offset, length;
        uint8_t *bytes;
        bool readable, writable;
    } cache;
};

/*
 * Starts a region of `page_count` pages. Returns 0, -ENOMEM, or -EINVAL unless the length is
 * positive, the offset is within a page, and the count is exactly what those need.
 */
int dma_region_create(struct dma_space *space, uint64_t length, uint64_t first_offset,
                      uint32_t page_shift, uint32_t page_count, struct dma_region **region);

/* Adds all or none. Returns 0, -ENOMEM, or -EINVAL for too many pages or an unaligned one. */
int dma_region_add_pages(struct dma_region *region, const uint64_t *pages, uint32_t count);

void dma_region_destroy(struct dma_region *region);

/* The region as an engine or a ring reaches it. Its `base` is the region. */
struct memory dma_region_memory(struct dma_region *region);

/* The regions that the driver has made and no object has taken yet. All zeros is empty. */
struct dma_regions {
    struct map by_handle;
    uint64_t last_handle;
};

/* Gives the region to the table. Returns its handle, or 0 if memory is short. */
uint64_t dma_regions_add(struct dma_regions *regions, struct dma_region *region);

/* The region with this handle, or NULL if there is none or its pages are not all listed. */
struct dma_region *dma_regions_find_complete(const struct dma_regions *regions, uint64_t handle);

/* Hands the region to the caller, or returns NULL. A create does this once nothing can fail. */
struct dma_region *dma_regions_take(struct dma_regions *regions, uint64_t handle);

/* Destroys every region in the table. */
void dma_regions_clear(struct dma_regions *regions);
