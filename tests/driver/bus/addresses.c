/* The allocator of bus addresses, and the arithmetic of page lists. */
#include <errno.h>

#include "base/macros.h"
#include "bus/pages.h"
#include "bus/ranges.h"
#include "support/test.h"

#define KIB(count) ((uint64_t)(count) << 10)
#define MIB(count) ((uint64_t)(count) << 20)
#define EVERY_SIZE 0xfffff000ULL

TEST(blocks_are_aligned_apart_and_inside_what_was_offered)
{
    const uint64_t hole = 0xfee00000; /* x86's window for interrupts */
    struct page_run taken[64] = {0};
    struct ranges ranges = {0};
    struct rng rng = {test_seed()};

    ck_assert_int_eq(ranges_add(&ranges, hole - MIB(40) - 1, hole - 1), 0);
    ck_assert_int_eq(ranges_add(&ranges, hole + MIB(1), hole + MIB(300)), 0);
    uint64_t largest = ranges.root.largest;

    for (int round = 0; round < 2000; round++) {
        struct page_run *block = &taken[rng_below(&rng, ARRAY_SIZE(taken))];

        if (block->length)
            ranges_give(&ranges, block->address, block->length);
        block->length = 1 + rng_size(&rng, MIB(1));
        ck_assert_int_eq(ranges_take(&ranges, block->length, &block->address), 0);
        bool sound = block->address % round_up_to_power_of_two(block->length) == 0 &&
                     (range_contains(hole - MIB(40), MIB(40), block->address, block->length) ||
                      range_contains(hole + MIB(1), MIB(299), block->address, block->length));

        for (const struct page_run *other = taken; other < taken + ARRAY_SIZE(taken); other++)
            sound &= other == block || other->address >= block->address + block->length ||
                     block->address >= other->address + other->length;
        ck_assert(sound);
    }
    for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
        if (taken[i].length)
            ranges_give(&ranges, taken[i].address, taken[i].length);
    ck_assert_uint_eq(ranges.root.largest, largest);
    ck_assert_int_eq(ranges_take(&ranges, largest + 1, &taken[0].address), -ENOSPC);
    ck_assert_int_eq(ranges_take(&ranges, UINT64_MAX, &taken[0].address), -ENOSPC);
    ranges_clear(&ranges);
}

static const struct {
    uint64_t sizes, address, length, chosen;
} choices[] = {
    {EVERY_SIZE, KIB(4), KIB(4), KIB(4)},      {EVERY_SIZE, KIB(4) - 1, 2, KIB(8)},
    {EVERY_SIZE, MIB(1024) - 1, 2, MIB(2)},    {EVERY_SIZE, MIB(1024) + 1, MIB(1024), MIB(1024)},
    {KIB(4) | KIB(64), 0, MIB(1024), KIB(64)}, {0, 0, 1, 0},
};

TEST_EACH(the_page_size_is_the_largest_that_is_of_use, choices)
{
    ck_assert_uint_eq(pages_choose_size(choices[_i].sizes, choices[_i].address, choices[_i].length),
                      choices[_i].chosen);
}

TEST(scattered_runs_are_listed_in_pages_that_fit_their_seams)
{
    const struct page_run runs[] = {{MIB(8) + 5, KIB(64) - 5}, {MIB(2), KIB(128)}, {MIB(1), 7}};
    const uint64_t wanted[] = {MIB(8), MIB(2), MIB(2) + KIB(64), MIB(1)};
    uint64_t pages[ARRAY_SIZE(wanted)];

    ck_assert_uint_eq(pages_usable_sizes(EVERY_SIZE, 5, runs, 3), KIB(128) - KIB(4));
    ck_assert_uint_eq(pages_usable_sizes(EVERY_SIZE, KIB(8) + 5, runs, 3), KIB(4) | KIB(8));
    ck_assert_uint_eq(pages_usable_sizes(EVERY_SIZE, 6, runs, 3), 0);
    pages_list(KIB(64), runs, 3, pages);
    ck_assert_mem_eq(pages, wanted, sizeof(wanted));
}
