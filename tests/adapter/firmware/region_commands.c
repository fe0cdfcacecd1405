/* DMA regions: page lists in one message or many. */
#include "adapter/support/rig.h"
#include "support/test.h"

enum {
    FIRST_CAPACITY = 504,
    NEXT_CAPACITY = 505,
};

TEST_FIXTURE(rig_start, rig_stop);

struct shape {
    uint64_t length;
    uint32_t offset, page_type, total, listed;
    uint64_t first_page;
};

static uint32_t create(struct shape shape)
{
    union message_buffer message;
    struct mana_create_region_request *request = (void *)&message;
    uint32_t held = MIN(shape.listed, FIRST_CAPACITY);
    uint32_t size = sizeof(*request) + held * sizeof(uint64_t);

    *request = (struct mana_create_region_request){
        rig_header(MANA_CMD_CREATE_REGION, MANA_DEVICE_NONE, size),
        shape.length,
        shape.offset,
        shape.page_type,
        shape.total,
        shape.listed};
    for (uint32_t i = 0; i < held; i++)
        request->pages[i] = shape.first_page;
    return rig_call(request, size);
}

static uint32_t create_pages(uint32_t total, uint32_t listed)
{
    return create((struct shape){(uint64_t)total * MANA_PAGE_SIZE, 0, 0, total, listed, RIG_IOVA});
}

static uint32_t add(uint64_t region, uint32_t count)
{
    union message_buffer message;
    struct mana_add_pages_request *request = (void *)&message;
    uint32_t size = sizeof(*request) + count * sizeof(uint64_t);

    *request = (struct mana_add_pages_request){
        rig_header(MANA_CMD_ADD_PAGES, MANA_DEVICE_NONE, size), region, count, 0};
    for (uint32_t i = 0; i < count; i++)
        request->pages[i] = RIG_IOVA;
    return rig_call(request, size);
}

static uint32_t destroy(uint64_t region)
{
    return RIG_CALL(MANA_CMD_DESTROY_REGION, MANA_DEVICE_NONE, mana_handle_request,
                    .handle = region);
}

static uint64_t handle(void)
{
    return RIG_RESPONSE(mana_handle_response)->handle;
}

static const struct {
    uint32_t pages, messages;
} splits[] = {{1, 1}, {503, 1}, {504, 1}, {505, 2}, {1008, 2}, {1009, 2}, {1010, 3}, {262144, 520}};

TEST_EACH(every_message_but_the_last_is_answered_more_entries, splits)
{
    uint32_t sent = MIN(splits[_i].pages, FIRST_CAPACITY);
    uint32_t status = create_pages(splits[_i].pages, sent);
    uint64_t region = handle();

    ck_assert_uint_ne(region, 0);
    for (uint32_t message = 1; message < splits[_i].messages; message++) {
        uint32_t count = MIN(splits[_i].pages - sent, NEXT_CAPACITY);

        ck_assert_uint_eq(status, 0x105);
        ck_assert_ptr_null(dma_regions_find_complete(&rig.function->shared.regions, region));
        status = add(region, count);
        sent += count;
    }
    ck_assert_uint_eq(status, 0);
    ck_assert_ptr_nonnull(dma_regions_find_complete(&rig.function->shared.regions, region));
}

TEST(splits_may_interleave_and_a_half_built_region_can_be_destroyed)
{
    ck_assert_uint_eq(create_pages(3, 1), MANA_STATUS_MORE_ENTRIES);
    uint64_t first = handle();

    ck_assert_uint_eq(create_pages(3, 1), MANA_STATUS_MORE_ENTRIES);
    uint64_t second = handle();

    ck_assert_uint_eq(add(second, 1), MANA_STATUS_MORE_ENTRIES);
    ck_assert_uint_eq(add(first, 2), 0);
    ck_assert_uint_eq(destroy(second), 0);
    ck_assert_uint_eq(destroy(second), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(add(second, 1), EXT_STATUS_NOT_FOUND);
}

TEST(too_many_pages_or_none_are_refused_and_change_nothing)
{
    ck_assert_uint_eq(create_pages(3, 1), MANA_STATUS_MORE_ENTRIES);
    uint64_t region = handle();

    ck_assert_uint_eq(add(region, 3), EXT_STATUS_INVALID);
    ck_assert_uint_eq(add(region, 0), EXT_STATUS_INVALID);
    ck_assert_uint_eq(add(region, 2), 0);
    ck_assert_uint_eq(add(region, 1), EXT_STATUS_INVALID);
}

static const struct shape malformed[] = {
    {0, 0, 0, 1, 1, RIG_IOVA},                  /* no bytes */
    {4096, 1, 0, 1, 1, RIG_IOVA},               /* too few pages */
    {4096, 0, 0, 2, 2, RIG_IOVA},               /* too many */
    {4096, 0, 0, 1, 2, RIG_IOVA},               /* more listed than there are */
    {1, 4096, 0, 2, 2, RIG_IOVA},               /* an offset past the first page */
    {4096, 0, 0, 1, 1, RIG_IOVA + 8},           /* an unaligned page */
    {4096, 0, 1, 1, 1, RIG_IOVA + 4096},        /* unaligned for its size */
    {4096, 0, 11, 1, 1, RIG_IOVA},              /* 8 MiB is no page size */
    {4096, 0, UINT32_MAX - 11, 1, 1, RIG_IOVA}, /* nor is this */
    {600 * 4096ULL, 0, 0, 600, 600, RIG_IOVA},  /* more than the message holds */
    {UINT64_MAX, 8, 0, 1, 1, RIG_IOVA},         /* a length that wraps */
};

TEST_EACH(a_malformed_region_is_refused_and_leaves_nothing, malformed)
{
    ck_assert_uint_eq(create(malformed[_i]), EXT_STATUS_INVALID);
    ck_assert_uint_eq(rig.function->shared.regions.by_handle.count, 0);
}

static const struct {
    uint64_t largest;
    uint32_t types; /* a bit for each that works */
} page_limits[] = {{1ULL << 31, 0xc07ff}, {1 << 30, 0x3ff}, {1 << 16, 0x1f}, {4096, 0x1}};

TEST_EACH(page_types_follow_the_largest_page_size, page_limits)
{
    uint32_t types = 0;

    rig.function->firmware.max_page_size = page_limits[_i].largest;
    for (uint32_t type = 0; type < 32; type++)
        types |= (uint32_t)(create((struct shape){1, 0, type, 1, 1, 0}) == 0) << type;
    ck_assert_uint_eq(types, page_limits[_i].types);
}
