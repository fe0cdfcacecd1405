/* The commands for event queues and doorbell pages. */
#include <string.h>

#include "adapter/support/rig.h"
#include "support/test.h"

TEST_FIXTURE(rig_start, rig_stop);

static uint32_t test_eq(uint32_t id)
{
    return RIG_CALL(MANA_CMD_TEST_EQ, MANA_DEVICE_NONE, mana_test_eq_request, .eq_id = id);
}

static uint32_t disable_eq(uint32_t id)
{
    return RIG_CALL(MANA_CMD_DISABLE_QUEUE, MANA_DEVICE_RDMA, mana_disable_queue_request,
                    .type = MANA_QUEUE_EQ, .id = id, .release = 1);
}

static uint32_t free_page(uint32_t page)
{
    return RIG_CALL(MANA_CMD_FREE_DOORBELL, MANA_DEVICE_NONE, mana_free_doorbell_request,
                    .resource = MANA_RESOURCE_DOORBELL_PAGE, .count = 1, .doorbell = page);
}

static uint32_t allocate_pages(uint32_t resource, uint32_t count, uint32_t search_start)
{
    return RIG_CALL(MANA_CMD_ALLOCATE_DOORBELL, MANA_DEVICE_NONE, mana_allocate_doorbell_request,
                    .resource = resource, .count = count, .search_start = search_start);
}

TEST(a_test_event_arrives_on_the_eq_and_its_vector)
{
    struct rig_ring eq = rig_create_eq(0, 3);
    struct mana_eqe event;

    ck_assert_uint_eq(test_eq(eq.id), 0);
    ck_assert(rig_poll(&eq, &event, sizeof(event)));
    ck_assert_uint_eq(event.info, 0x20000040);
    ck_assert_uint_eq(rig_interrupts(3), 1);
}

TEST(an_eq_can_move_to_another_vector)
{
    struct rig_ring eq = rig_create_eq(0, 3);

    ck_assert_uint_eq(RIG_CALL(MANA_CMD_MOVE_EQ, MANA_DEVICE_NONE, mana_move_eq_request,
                               .eq_id = eq.id, .vector = RIG_VECTORS),
                      EXT_STATUS_INVALID);
    ck_assert_uint_eq(RIG_CALL(MANA_CMD_MOVE_EQ, MANA_DEVICE_NONE, mana_move_eq_request,
                               .eq_id = eq.id, .vector = 1),
                      0);
    ck_assert_uint_eq(test_eq(eq.id), 0);
    ck_assert_uint_eq(rig_interrupts(1), 1);
    ck_assert_uint_eq(rig_interrupts(3), 0);
}

TEST(a_disabled_eq_is_gone_and_the_channels_own_stays)
{
    struct rig_ring eq = rig_create_eq(0, 1);

    ck_assert_uint_eq(disable_eq(eq.id), 0);
    ck_assert_uint_eq(disable_eq(eq.id), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(test_eq(eq.id), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(disable_eq(rig.eq.id), EXT_STATUS_BUSY);
}

static const struct {
    size_t offset;
    uint32_t value, status;
} bad_eqs[] = {
    {offsetof(struct mana_request, device), MANA_DEVICE_NONE, EXT_STATUS_WRONG_STATE},
    {offsetof(struct mana_create_queue_request, type), MANA_QUEUE_CQ, EXT_STATUS_INVALID},
    {offsetof(struct mana_create_queue_request, pd_id), 7, EXT_STATUS_INVALID},
    {offsetof(struct mana_create_queue_request, doorbell), 1, EXT_STATUS_NOT_FOUND},
    {offsetof(struct mana_create_queue_request, doorbell), UINT32_MAX, EXT_STATUS_NOT_FOUND},
    {offsetof(struct mana_create_queue_request, region), 0, EXT_STATUS_NOT_FOUND},
    {offsetof(struct mana_create_queue_request, size), 8192, EXT_STATUS_INVALID},
    {offsetof(struct mana_create_queue_request, vector), RIG_VECTORS, EXT_STATUS_INVALID},
};

TEST_EACH(only_a_successful_create_takes_the_region, bad_eqs)
{
    struct rig_ring ring = rig_new_ring(MANA_PAGE_SIZE);
    const struct mana_create_queue_request good = {
        .request = rig_header(MANA_CMD_CREATE_QUEUE, MANA_DEVICE_ETHERNET, sizeof(good)),
        .type = MANA_QUEUE_EQ,
        .pd_id = WQ_BUS_PD,
        .region = rig_region(&ring),
        .size = ring.size};
    struct mana_create_queue_request bad = good;

    memcpy((char *)&bad + bad_eqs[_i].offset, &bad_eqs[_i].value, sizeof(uint32_t));
    ck_assert_uint_eq(rig_call(&bad, sizeof(bad)), bad_eqs[_i].status);
    ck_assert_uint_eq(rig_call(&good, sizeof(good)), 0);
    ck_assert_uint_eq(rig_call(&good, sizeof(good)), EXT_STATUS_NOT_FOUND);
}

static const uint32_t bad_ring_sizes[] = {2048, 4096 + 16, 3 * 4096};

TEST_EACH(a_ring_is_a_power_of_two_and_a_page_at_least, bad_ring_sizes)
{
    struct rig_ring ring = rig_new_ring(bad_ring_sizes[_i]);
    uint64_t region = rig_region(&ring);

    ck_assert_uint_eq(RIG_CALL(MANA_CMD_CREATE_QUEUE, MANA_DEVICE_RDMA, mana_create_queue_request,
                               .type = MANA_QUEUE_EQ, .pd_id = WQ_BUS_PD, .region = region,
                               .size = ring.size),
                      EXT_STATUS_INVALID);
}

TEST(a_doorbell_page_is_freed_once_and_only_when_unused)
{
    uint32_t page = rig_allocate_doorbell();
    struct rig_ring eq = rig_create_eq(page, 1);

    ck_assert_uint_eq(free_page(page), EXT_STATUS_BUSY);
    ck_assert_uint_eq(disable_eq(eq.id), 0);
    ck_assert_uint_eq(free_page(page), 0);
    ck_assert_uint_eq(free_page(page), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(free_page(DOORBELL_DRIVER_PAGE), EXT_STATUS_BUSY);
    ck_assert_uint_eq(free_page(DOORBELL_PAGES), EXT_STATUS_NOT_FOUND);
}

TEST(doorbell_pages_come_singly_until_they_run_out)
{
    ck_assert_uint_eq(allocate_pages(MANA_RESOURCE_DOORBELL_PAGE, 2, 0), EXT_STATUS_INVALID);
    ck_assert_uint_eq(allocate_pages(26, 1, 0), EXT_STATUS_INVALID);
    ck_assert_uint_eq(allocate_pages(MANA_RESOURCE_DOORBELL_PAGE, 1, DOORBELL_PAGES - 1), 0);
    ck_assert_uint_eq(RIG_RESPONSE(mana_allocate_doorbell_response)->doorbell, DOORBELL_PAGES - 1);
    ck_assert_uint_eq(allocate_pages(MANA_RESOURCE_DOORBELL_PAGE, 1, DOORBELL_PAGES - 1),
                      EXT_STATUS_EXHAUSTED);
}
