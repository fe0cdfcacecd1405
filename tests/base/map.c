/* The hash table, against an array. */
#include "base/map.h"

#include <errno.h>

#include "support/test.h"

enum {
    KEYS = 700,
};

/* Strides that would crowd a weaker hash. */
static const uint64_t strides[] = {1, 4096, 1ULL << 32, 1ULL << 54};

TEST_EACH(a_map_holds_what_was_added_and_not_removed, strides)
{
    static char values[KEYS];
    bool held[KEYS] = {0};
    struct rng rng = {test_seed()};
    struct map map = {0};
    size_t count = 0, cursor = 0;

    for (int step = 0; step < 20000; step++) {
        size_t n = rng_below(&rng, KEYS);
        void *expected = held[n] ? &values[n] : NULL;
        bool adds = rng_chance(&rng, step < 10000 ? 70 : 30);

        ck_assert(map_get(&map, n * strides[_i]) == expected &&
                  (adds ? map_add(&map, n * strides[_i], &values[n]) == (held[n] ? -EEXIST : 0)
                        : map_remove(&map, n * strides[_i]) == expected));
        count += (size_t)adds - held[n];
        held[n] = adds;
    }
    ck_assert_uint_eq(map.count, count);
    for (const char *value; (value = map_next(&map, &cursor)); count--) {
        ck_assert(held[value - values]);
        held[value - values] = false;
    }
    ck_assert_uint_eq(count, 0);
    map_clear(&map);
    ck_assert_ptr_null(map_get(&map, 0));
    ck_assert_ptr_null(map_remove(&map, 0));
}
