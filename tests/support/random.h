/* Seeded random numbers, the same on every machine, so that a failed test can be repeated. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any state is a valid seed: `struct rng rng = {test_seed()};`. */
struct rng {
    uint64_t state;
};

/* RNIC_TEST_SEED, or 1 when it is not set. */
uint64_t test_seed(void);

/* 64 random bits. */
uint64_t rng_next(struct rng *rng);

/* A number in [0, bound). `bound` is not 0. */
uint64_t rng_below(struct rng *rng, uint64_t bound);

/* A number in [low, high]. */
uint64_t rng_between(struct rng *rng, uint64_t low, uint64_t high);

/* A number in [0, max] whose count of bits is uniform, so small sizes are as common as large. */
uint64_t rng_size(struct rng *rng, uint64_t max);

/* True `percent` times in a hundred. */
bool rng_chance(struct rng *rng, unsigned percent);

/* Fills a buffer of any alignment. */
void rng_fill(struct rng *rng, void *buffer, size_t length);

#endif
