/* A buddy allocator of addresses, for IOVA and for offsets in an arena. */
#pragma once

#include <stdint.h>

enum {
    RANGES_ORDER = 56, /* addresses are below 2^56 */
    RANGES_GRAIN = 4096,
};

struct range_node {
    struct range_node *halves; /* both, or NULL when the block is all free or all taken */
    uint64_t largest;          /* the size of the largest free block within */
};

/* All zeros has nothing to give. Each call costs the same however many blocks are taken. */
struct ranges {
    struct range_node root;
};

/* Offers the whole grains of [first, last], before anything is taken. Returns 0 or -ENOMEM. */
int ranges_add(struct ranges *ranges, uint64_t first, uint64_t last);

/*
 * Takes `length` bytes, rounded up to a power of two and aligned to that. Returns 0, -ENOSPC or
 * -ENOMEM.
 */
int ranges_take(struct ranges *ranges, uint64_t length, uint64_t *start);

/* Returns what ranges_take() gave for this length. Never allocates. */
void ranges_give(struct ranges *ranges, uint64_t start, uint64_t length);

/* Frees the bookkeeping, and leaves nothing to give. */
void ranges_clear(struct ranges *ranges);
