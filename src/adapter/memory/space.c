/* The mappings, in a balanced tree ordered by IOVA. */
#include "memory/space.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* A range may end at 2^64, so ranges are compared by their last addresses. */
static uint64_t last_of(const struct dma_mapping *mapping)
{
    return mapping->iova + mapping->size - 1;
}

/* Ranges that overlap are equal, so a search finds any mapping that touches the key. */
static int compare(const void *left, const void *right)
{
    const struct dma_mapping *a = left, *b = right;

    return last_of(a) < b->iova ? -1 : a->iova > last_of(b);
}

static struct dma_mapping *find(const struct dma_space *space, uint64_t first, uint64_t last)
{
    const struct dma_mapping key = {.iova = first, .size = last - first + 1};
    struct dma_mapping **found = tfind(&key, &space->tree, compare);

    return found ? *found : NULL;
}

int dma_space_map(struct dma_space *space, const struct dma_mapping *mapping)
{
    if (!mapping->size || last_of(mapping) < mapping->iova)
        return -EINVAL;
    if (find(space, mapping->iova, last_of(mapping)))
        return -EEXIST;
    struct dma_mapping *kept = malloc(sizeof(*kept));

    if (!kept || !tsearch(memcpy(kept, mapping, sizeof(*kept)), &space->tree, compare)) {
        free(kept);
        return -ENOMEM;
    }
    space->count++;
    return 0;
}

uint64_t dma_space_unmap(struct dma_space *space, uint64_t first, uint64_t last)
{
    uint64_t removed = 0;

    for (struct dma_mapping *mapping; (mapping = find(space, first, last));) {
        tdelete(mapping, &space->tree, compare);
        space->count--;
        space->generation++;
        removed += mapping->size;
        if (mapping->release)
            mapping->release(mapping);
        free(mapping);
    }
    return removed;
}

const struct dma_mapping *dma_space_find(const struct dma_space *space, uint64_t iova)
{
    return find(space, iova, iova);
}

static uint8_t *locate(void *space, uint64_t iova, uint64_t *length, bool writing)
{
    const struct dma_mapping *mapping = dma_space_find(space, iova);

    if (!mapping || *length > UINT64_MAX - iova ||
        !(writing ? mapping->writable : mapping->readable))
        return NULL;
    *length = MIN(*length, mapping->size - (iova - mapping->iova));
    return mapping->bytes + (iova - mapping->iova);
}

struct memory dma_space_memory(struct dma_space *space)
{
    return (struct memory){.base = space, .locate = locate};
}
