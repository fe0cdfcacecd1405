/* Page lists, and the bus addresses under them. */
#include <errno.h>
#include <string.h>

#include "memory/region.h"
#include "support/test.h"

#define PAGE 4096ULL

static struct dma_space space;
static uint8_t memory[4 * PAGE];

static void map_memory(void)
{
    const struct dma_mapping mapping = {
        .iova = PAGE, .size = sizeof(memory), .bytes = memory, .readable = true, .writable = true};

    ck_assert_int_eq(dma_space_map(&space, &mapping), 0);
}

static void unmap_memory(void)
{
    dma_space_unmap(&space, 0, UINT64_MAX);
}

TEST_FIXTURE(map_memory, unmap_memory);

static const struct {
    uint64_t length, first_offset;
    uint32_t shift, pages;
} impossible[] = {
    {0, 0, 12, 1},    {PAGE + 1, 0, 12, 1}, {PAGE, 1, 12, 1},       {1, 0, 12, 2},
    {1, PAGE, 12, 2}, {1, 0, 32, 1},        {UINT64_MAX, 2, 12, 1},
};

TEST_EACH(a_page_count_must_fit_the_range_exactly, impossible)
{
    struct dma_region *region;

    ck_assert_int_eq(dma_region_create(&space, impossible[_i].length, impossible[_i].first_offset,
                                       impossible[_i].shift, impossible[_i].pages, &region),
                     -EINVAL);
}

TEST(offsets_follow_the_page_list_until_the_memory_is_unmapped)
{
    struct dma_region *region;

    ck_assert_int_eq(dma_region_create(&space, 2 * PAGE, 100, 12, 3, &region), 0);
    const struct memory view = dma_region_memory(region);

    ck_assert_int_eq(dma_region_add_pages(region, (uint64_t[]){3 * PAGE + 8}, 1), -EINVAL);
    ck_assert_int_eq(dma_region_add_pages(region, (uint64_t[]){3 * PAGE, 4 * PAGE}, 2), 0);
    ck_assert_ptr_null(memory_pointer(&view, 2 * PAGE - 1, 1));
    ck_assert_int_eq(dma_region_add_pages(region, (uint64_t[]){PAGE, PAGE}, 2), -EINVAL);
    ck_assert_int_eq(dma_region_add_pages(region, (uint64_t[]){PAGE}, 1), 0);

    ck_assert_ptr_eq(memory_pointer(&view, 0, 2 * PAGE - 100), memory + 2 * PAGE + 100);
    ck_assert_ptr_null(memory_pointer(&view, 0, 2 * PAGE - 99));
    ck_assert_ptr_eq(memory_pointer(&view, 2 * PAGE - 1, 1), memory + 99);
    ck_assert_ptr_null(memory_pointer(&view, 2 * PAGE, 1));
    unmap_memory();
    ck_assert_ptr_null(memory_pointer(&view, 2 * PAGE - 1, 1));
    dma_region_destroy(region);
}

TEST(a_copy_stops_where_the_mapping_does)
{
    const struct memory bus = dma_space_memory(&space);

    ck_assert(!memory_copy(&bus, 5 * PAGE - 2, (uint8_t[]){"abcd"}, 4, MEMORY_WRITE));
    ck_assert(!memcmp(memory + sizeof(memory) - 2, "ab", 2));
    ck_assert(!memory_copy(&bus, UINT64_MAX, memory, 2, MEMORY_READ));
}

TEST(mappings_neither_overlap_nor_wrap)
{
    ck_assert_int_eq(dma_space_map(&space, &(struct dma_mapping){.iova = 0, .size = PAGE + 1}),
                     -EEXIST);
    ck_assert_int_eq(dma_space_map(&space, &(struct dma_mapping){.iova = UINT64_MAX, .size = 2}),
                     -EINVAL);
}
