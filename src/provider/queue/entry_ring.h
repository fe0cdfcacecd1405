/* The consumer's side of a CQ or EQ: entries whose last word carries the owner bits. */
#pragma once

#include <stdatomic.h>

#include "base/macros.h"
#include "mana/queue.h"

struct entry_ring {
    uint8_t *base;
    uint32_t id;
    uint32_t entries;
    uint32_t owner_shift; /* moves the counter's lap number to the owner bits */
    uint32_t next;        /* the counter, which starts at `entries` */
};

enum entry_state {
    ENTRY_READY,
    ENTRY_EMPTY,
    ENTRY_OVERWRITTEN,
};

static inline void entry_ring_init(struct entry_ring *ring, void *base, uint32_t id,
                                   uint32_t entries)
{
    uint32_t shift = (uint32_t)(__builtin_ctz(MANA_ENTRY_OWNER) - __builtin_ctz(entries));

    *ring = (struct entry_ring){base, id, entries, shift, entries};
}

/* The entry at `counter`, in a ring whose entries take `size` bytes. */
static inline void *entry_at(const struct entry_ring *ring, uint32_t counter, size_t size)
{
    return ring->base + (counter & (ring->entries - 1)) * size;
}

/* Pairs with the device's release of the owner bits, which it writes last. */
static inline uint32_t entry_last_word(const struct entry_ring *ring, uint32_t counter, size_t size)
{
    uint8_t *end = (uint8_t *)entry_at(ring, counter, size) + size;

    return atomic_load_explicit((_Atomic uint32_t *)(end - sizeof(uint32_t)), memory_order_acquire);
}

static inline enum entry_state entry_state(const struct entry_ring *ring, uint32_t counter,
                                           size_t size)
{
    uint32_t expected = (counter << ring->owner_shift) & MANA_ENTRY_OWNER;
    uint32_t laps_ahead =
        MANA_GET(MANA_ENTRY_OWNER, entry_last_word(ring, counter, size) - expected);

    if (laps_ahead == 0)
        return ENTRY_READY;
    return likely(laps_ahead == MANA_OWNER_LAPS - 1) ? ENTRY_EMPTY : ENTRY_OVERWRITTEN;
}

/* How many entries are ready now. */
static inline uint32_t entry_ring_count(const struct entry_ring *ring, size_t size)
{
    uint32_t count = 0;

    while (count < ring->entries && entry_state(ring, ring->next + count, size) == ENTRY_READY)
        count++;
    return count;
}
