/* A buddy allocator kept as a binary tree that is only as deep as its blocks are small. */
#include "bus/ranges.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

#define SPACE (1ULL << RANGES_ORDER)

/* The nodes from the root down to one block. The node at depth d covers SPACE >> d bytes. */
struct ranges_path {
    struct range_node *node[RANGES_ORDER];
    unsigned depth;
};

static uint64_t block_size(uint64_t length)
{
    return round_up_to_power_of_two(MAX(length, (uint64_t)RANGES_GRAIN));
}

/* Follows `start` down to the block of `size` bytes, splitting on the way. */
static int descend(struct ranges *ranges, uint64_t start, uint64_t size, struct ranges_path *path)
{
    struct range_node *node = path->node[0] = &ranges->root;

    path->depth = 0;
    for (uint64_t half = SPACE / 2; half >= size; half /= 2) {
        if (!node->halves) {
            node->halves = calloc(2, sizeof(*node));
            if (!node->halves)
                return -ENOMEM;
            node->halves[0].largest = node->halves[1].largest = node->largest / 2;
        }
        node = path->node[++path->depth] = &node->halves[!!(start & half)];
    }
    return 0;
}

/* Brings the path's nodes up to date. Only free halves merge, so a taken block keeps its node. */
static void ascend(const struct ranges_path *path)
{
    for (unsigned depth = path->depth; depth--;) {
        struct range_node *node = path->node[depth];
        uint64_t low = node->halves[0].largest;
        uint64_t high = node->halves[1].largest;

        node->largest = MAX(low, high);
        if (low + high == SPACE >> depth) {
            free(node->halves);
            *node = (struct range_node){.largest = low + high};
        }
    }
}

static int mark(struct ranges *ranges, uint64_t start, uint64_t size, bool is_free)
{
    struct ranges_path path;
    int error = descend(ranges, start, size, &path);

    if (!error)
        path.node[path.depth]->largest = is_free ? size : 0;
    ascend(&path);
    return error;
}

int ranges_add(struct ranges *ranges, uint64_t first, uint64_t last)
{
    if (first >= SPACE)
        return 0;
    uint64_t start = align_up(first, RANGES_GRAIN);
    uint64_t end = align_down(MIN(last, SPACE - 1) + 1, RANGES_GRAIN);

    while (start < end) {
        uint64_t size = start ? start & -start : SPACE;

        while (size > end - start)
            size /= 2;
        int error = mark(ranges, start, size, true);

        if (error)
            return error;
        start += size;
    }
    return 0;
}

int ranges_take(struct ranges *ranges, uint64_t length, uint64_t *start)
{
    if (length > SPACE || block_size(length) > ranges->root.largest)
        return -ENOSPC;
    uint64_t size = block_size(length);
    const struct range_node *node = &ranges->root;

    *start = 0;
    for (uint64_t half = SPACE / 2; node->halves; half /= 2) {
        uint64_t low = node->halves[0].largest;
        uint64_t high = node->halves[1].largest;
        /* The tighter fit keeps large blocks whole. */
        bool upper = low < size || (high >= size && high < low);

        *start += upper ? half : 0;
        node = &node->halves[upper];
    }
    return mark(ranges, *start, size, false);
}

void ranges_give(struct ranges *ranges, uint64_t start, uint64_t length)
{
    mark(ranges, start, block_size(length), true);
}

// NOLINTNEXTLINE(misc-no-recursion): at most RANGES_ORDER deep
static void free_below(struct range_node *node)
{
    if (!node->halves)
        return;
    free_below(&node->halves[0]);
    free_below(&node->halves[1]);
    free(node->halves);
}

void ranges_clear(struct ranges *ranges)
{
    free_below(&ranges->root);
    *ranges = (struct ranges){0};
}
