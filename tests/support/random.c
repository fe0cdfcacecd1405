/* Seeded random numbers from the SplitMix64 sequence. */
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

uint64_t test_seed(void)
{
    const char *text = getenv("RNIC_TEST_SEED");

    return text && *text ? strtoull(text, NULL, 0) : 1;
}

uint64_t rng_next(struct rng *rng)
{
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15;

    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

uint64_t rng_below(struct rng *rng, uint64_t bound)
{
    return rng_next(rng) % bound;
}

uint64_t rng_between(struct rng *rng, uint64_t low, uint64_t high)
{
    uint64_t span = high - low + 1;

    return span ? low + rng_below(rng, span) : rng_next(rng);
}

uint64_t rng_size(struct rng *rng, uint64_t max)
{
    if (!max)
        return 0;
    return rng_between(rng, 0, max >> rng_below(rng, 64 - __builtin_clzll(max)));
}

bool rng_chance(struct rng *rng, unsigned percent)
{
    return rng_below(rng, 100) < percent;
}

void rng_fill(struct rng *rng, void *buffer, size_t length)
{
    uint8_t *bytes = buffer;
    uint64_t bits;

    for (; length >= sizeof(bits); length -= sizeof(bits), bytes += sizeof(bits)) {
        bits = rng_next(rng);
        memcpy(bytes, &bits, sizeof(bits));
    }
    if (length) {
        bits = rng_next(rng);
        memcpy(bytes, &bits, length);
    }
}
