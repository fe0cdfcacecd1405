/*
 * Decides when to be awkward. Each queue has dice of its own, which depend only on the seed and on
 * how many objects its process had made before it.
 */
#pragma once

#include "library/model.h"

enum {
    SEED_LATE = 1,    /* everything as late as is legal */
    SEED_EARLY = 2,   /* everything at once */
    FRESH_USES = 64,  /* of a call stack or a CQ, for which it has our whole attention */
    STALE_ODDS = 4096 /* against a delay after that */
};

/* Returns a number below `bound`. This is SplitMix64. */
static inline uint32_t dice_roll(struct object *object, uint32_t bound)
{
    uint64_t value = object->dice += 0x9e3779b97f4a7c15ULL;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
    value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
    return (uint32_t)((value >> 32) * bound >> 32);
}

/* Whether to be late with something: as the seed says if `fresh`, and else one time in `odds`. */
static inline bool dice_say_late(struct object *object, bool fresh, uint32_t odds)
{
    if (world.seed == SEED_EARLY)
        return false;
    return fresh ? world.seed == SEED_LATE || dice_roll(object, 2) : !dice_roll(object, odds);
}

static inline bool site_is_fresh(const struct site *site)
{
    return site->uses <= FRESH_USES;
}
