/* Builds page lists into extents, and translates a region's offsets through them. */
#include "memory/region.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

int dma_region_create(struct dma_space *space, uint64_t length, uint64_t first_offset,
                      uint32_t page_shift, uint32_t page_count, struct dma_region **region)
{
    if (page_shift > 31 || !length || length > (uint64_t)page_count << page_shift ||
        first_offset >> page_shift || ((first_offset + length - 1) >> page_shift) + 1 != page_count)
        return -EINVAL;
    *region = malloc(sizeof(**region));
    if (!*region)
        return -ENOMEM;
    **region = (struct dma_region){
        .space = space,
        .length = length,
        .first_offset = first_offset,
        .page_shift = page_shift,
        .pages_missing = page_count,
    };
    return 0;
}

static int reserve_extents(struct dma_region *region, size_t more)
{
    size_t needed = region->extent_count + more;

    if (region->extents && needed <= region->extent_capacity)
        return 0;
    size_t capacity = MAX(MAX(needed, 1), region->extent_capacity * 2);
    struct dma_extent *extents = reallocarray(region->extents, capacity, sizeof(*extents));

    if (!extents)
        return -ENOMEM;
    region->extents = extents;
    region->extent_capacity = capacity;
    return 0;
}

int dma_region_add_pages(struct dma_region *region, const uint64_t *pages, uint32_t count)
{
    uint64_t page_size = 1ULL << region->page_shift;
    size_t runs = 0;

    if (count > region->pages_missing)
        return -EINVAL;
    for (uint32_t i = 0; i < count; i++) {
        if (pages[i] & (page_size - 1))
            return -EINVAL;
        runs += !i || !pages[i] || pages[i] != pages[i - 1] + page_size;
    }
    if (reserve_extents(region, runs) < 0)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++) {
        const struct dma_extent *last =
            region->extent_count ? &region->extents[region->extent_count - 1] : NULL;

        /* Page 0 never continues an extent: that one would wrap. */
        if (!last || !pages[i] || pages[i] != last->iova + (region->listed - last->offset))
            region->extents[region->extent_count++] = (struct dma_extent){region->listed, pages[i]};
        region->listed += page_size;
    }
    region->pages_missing -= count;
    return 0;
}

void dma_region_destroy(struct dma_region *region)
{
    if (region)
        free(region->extents);
    free(region);
}

/* The index of the last extent that starts at or before `at`. */
static size_t find_extent(const struct dma_region *region, uint64_t at)
{
    size_t low = 0, high = region->extent_count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (region->extents[middle].offset <= at)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Caches the whole span around `offset`, so that a ring is translated once and not once a lap. */
static bool fill_cache(struct dma_region *region, uint64_t offset)
{
    uint64_t at = region->first_offset + offset;

    if (offset >= region->length || at >= region->listed)
        return false;
    size_t index = find_extent(region, at);
    const struct dma_extent *extent = &region->extents[index];
    uint64_t extent_end = index + 1 < region->extent_count ? extent[1].offset : region->listed;
    uint64_t iova = extent->iova + (at - extent->offset);
    const struct dma_mapping *mapping = dma_space_find(region->space, iova);

    if (!mapping)
        return false;
    uint64_t into = iova - mapping->iova;
    uint64_t before = MIN(MIN(offset, at - extent->offset), into);
    uint64_t after = MIN(MIN(region->length - offset, extent_end - at), mapping->size - into);

    region->cache = (struct dma_span){
        .generation = region->space->generation,
        .offset = offset - before,
        .bytes = mapping->bytes + into - before,
        .length = before + after,
        .readable = mapping->readable,
        .writable = mapping->writable,
    };
    return true;
}

static uint8_t *locate(void *base, uint64_t offset, uint64_t *length, bool writing)
{
    struct dma_region *region = base;
    const struct dma_span *span = &region->cache;
    bool cached =
        span->generation == region->space->generation && offset - span->offset < span->length;

    if ((!cached && !fill_cache(region, offset)) || !(writing ? span->writable : span->readable))
        return NULL;
    *length = MIN(*length, span->length - (offset - span->offset));
    return span->bytes + (offset - span->offset);
}

struct memory dma_region_memory(struct dma_region *region)
{
    return (struct memory){.base = region, .locate = locate};
}

uint64_t dma_regions_add(struct dma_regions *regions, struct dma_region *region)
{
    if (map_add(&regions->by_handle, regions->last_handle + 1, region) < 0)
        return 0;
    return ++regions->last_handle;
}

struct dma_region *dma_regions_find_complete(const struct dma_regions *regions, uint64_t handle)
{
    struct dma_region *region = map_get(&regions->by_handle, handle);

    return region && !region->pages_missing ? region : NULL;
}

struct dma_region *dma_regions_take(struct dma_regions *regions, uint64_t handle)
{
    return map_remove(&regions->by_handle, handle);
}

void dma_regions_clear(struct dma_regions *regions)
{
    size_t cursor = 0;

    for (struct dma_region *region; (region = map_next(&regions->by_handle, &cursor));)
        dma_region_destroy(region);
    map_clear(&regions->by_handle);
}
