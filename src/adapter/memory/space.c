/* The mappings, in a balanced tree ordered by IOVA. */
#include "memory/space.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* The tree's key. Its last address is stored, as a range may end at 2^64. */
struct dma_node {
    uint64_t first, last;
    struct dma_mapping mapping;
};

/* Ranges that overlap are equal, so a search finds any mapping that touches the key. */
static int compare(const void *left, const void *right)
{
    const struct dma_node *a = left, *b = right;

    return a->last < b->first ? -1 : a->first > b->last;
}

static struct dma_node *find(const struct dma_space *space, uint64_t first, uint64_t last)
{
    const struct dma_node key = {.first = first, .last = last};
    struct dma_node **found = tfind(&key, &space->tree, compare);

    return found ? *found : NULL;
}

int dma_space_map(struct dma_space *space, const struct dma_mapping *mapping)
{
    uint64_t last = mapping->iova + mapping->size - 1;

    if (!mapping->size || last < mapping->iova)
        return -EINVAL;
    if (find(space, mapping->iova, last))
        return -EEXIST;
    struct dma_node *node = malloc(sizeof(*node));

    if (!node)
        return -ENOMEM;
    *node = (struct dma_node){mapping->iova, last, *mapping};
    if (!tsearch(node, &space->tree, compare)) {
        free(node);
        return -ENOMEM;
    }
    space->count++;
    return 0;
}

uint64_t dma_space_unmap(struct dma_space *space, uint64_t first, uint64_t last)
{
    uint64_t removed = 0;

    for (struct dma_node *node; (node = find(space, first, last));) {
        tdelete(node, &space->tree, compare);
        space->count--;
        space->generation++;
        removed += node->mapping.size;
        if (node->mapping.release)
            node->mapping.release(&node->mapping);
        free(node);
    }
    return removed;
}

const struct dma_mapping *dma_space_find(const struct dma_space *space, uint64_t iova)
{
    const struct dma_node *node = find(space, iova, iova);

    return node ? &node->mapping : NULL;
}

static int copy(struct dma_space *space, bool writing, uint64_t iova, uint8_t *bytes, size_t length)
{
    if (length > UINT64_MAX - iova)
        return -EFAULT;
    for (size_t part; length; iova += part, bytes += part, length -= part) {
        const struct dma_mapping *mapping = dma_space_find(space, iova);

        if (!mapping || !(writing ? mapping->writable : mapping->readable))
            return -EFAULT;
        uint8_t *there = mapping->bytes + (iova - mapping->iova);

        part = MIN(length, mapping->size - (iova - mapping->iova));
        memcpy(writing ? there : bytes, writing ? bytes : there, part);
    }
    return 0;
}

int dma_space_read(struct dma_space *space, uint64_t iova, void *to, size_t length)
{
    return copy(space, false, iova, to, length);
}

int dma_space_write(struct dma_space *space, uint64_t iova, const void *from, size_t length)
{
    return copy(space, true, iova, (void *)from, length);
}
