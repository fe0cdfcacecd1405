/* The hardware channel: start-up, framing, several requests in flight, and teardown. */
#include <string.h>

#include "adapter/support/rig.h"
#include "base/log.h"
#include "support/test.h"

TEST_FIXTURE(rig_start, rig_stop);

static struct mana_request list_devices(void)
{
    return rig_header(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE, sizeof(struct mana_request));
}

TEST(start_up_announces_the_channel_and_raises_vector_zero_once)
{
    ck_assert_uint_eq(rig.channel_values[MANA_CHANNEL_DEPTH], 32);
    ck_assert_uint_eq(rig.channel_values[MANA_CHANNEL_MAX_REQUEST], 4096);
    ck_assert_uint_eq(rig.channel_values[MANA_CHANNEL_MAX_RESPONSE], 4096);
    ck_assert_uint_gt(rig.channel_values[MANA_CHANNEL_CQ_LIMIT], rig.cq.id);
    ck_assert_uint_eq(rig_interrupts(0), 1);
}

TEST(the_channels_cq_starts_armed)
{
    struct mana_eqe event;

    ck_assert(rig_poll(&rig.eq, &event, sizeof(event)));
    ck_assert_uint_eq(MANA_GET(MANA_EQE_TYPE, event.info), MANA_EQE_COMPLETION);
    ck_assert_uint_eq(event.data[0], rig.cq.id);
    ck_assert(!rig_poll(&rig.eq, &event, sizeof(event)));
}

TEST(a_response_echoes_its_request_byte_for_byte)
{
    static const uint8_t request[40] = {
        0, 0, 0, 0, 3, 0, 0, 0, 1, 0, 0x34, 0x12, 40, 0, 0, 0, /* list devices, slot 0x1234 */
        0, 0, 0, 0, 3, 0, 0, 0, 2, 0, 0,    0,    48, 0, 0, 0, /* 48 bytes of version 2 wanted */
        1, 0, 0, 0, 9, 8, 7, 6,                                /* device and activity */
    };
    static const uint8_t response[48] = {
        0, 0, 0, 0, 3, 0, 0, 0, 2, 0, 0x34, 0x12, 48, 0, 0, 0, /* header */
        1, 0, 0, 0, 9, 8, 7, 6, 0, 0, 0,    0,    0,  0, 0, 0, /* device, activity, status */
        2, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0,    0,    3,  0, 0, 0, /* Ethernet and RDMA */
    };

    rig_call(request, sizeof(request));
    ck_assert_uint_eq(rig.response_size, sizeof(response));
    ck_assert_mem_eq(&rig.response, response, sizeof(response));
}

TEST(a_full_depth_of_requests_is_answered_lap_after_lap)
{
    for (int lap = 0; lap < 20; lap++) {
        uint32_t first = rig.sent;

        for (int i = 0; i < CHANNEL_DEPTH; i++) {
            struct mana_request request = list_devices();

            rig_submit(&request, sizeof(request));
        }
        for (uint32_t slot = first; slot < rig.sent; slot++) {
            ck_assert(rig_collect());
            ck_assert_uint_eq(rig.response.response.header.slot, slot);
        }
    }
    ck_assert(!rig_collect());
}

TEST(a_response_waits_for_a_receive)
{
    struct mana_request request = list_devices();

    rig_submit(&request, sizeof(request));
    rig.function->firmware.channel.rq.producer -= MANA_WQE_UNIT;
    ck_assert(!rig_collect());
    rig_ring(0, MANA_DOORBELL_RQ, mana_doorbell_wq(rig.rq.id, rig.rq.count));
    ck_assert(rig_collect());
}

static const struct {
    size_t offset;
    uint32_t value, status;
} bad_headers[] = {
    {offsetof(struct mana_request, header.type), 1, EXT_STATUS_INVALID},
    {offsetof(struct mana_request, header.version), 0, EXT_STATUS_INVALID},
    {offsetof(struct mana_request, header.size), 39, EXT_STATUS_INVALID},
    {offsetof(struct mana_request, header.size), 41, EXT_STATUS_INVALID},
    {offsetof(struct mana_request, wanted.size), 31, EXT_STATUS_INVALID},
    {offsetof(struct mana_request, wanted.size), 4097, EXT_STATUS_INVALID},
    {offsetof(struct mana_request, header.code), 9999, MANA_STATUS_UNKNOWN_COMMAND},
    {offsetof(struct mana_request, header.code), MANA_CMD_TEST_EQ, EXT_STATUS_INVALID},
    {offsetof(struct mana_request, header.code), MANA_CMD_QUERY_CAPABILITIES, EXT_STATUS_INVALID},
};

TEST_EACH(a_malformed_header_is_refused_and_the_channel_goes_on, bad_headers)
{
    struct mana_request request = list_devices();

    memcpy((char *)&request + bad_headers[_i].offset, &bad_headers[_i].value, sizeof(uint32_t));
    ck_assert_uint_eq(rig_call(&request, sizeof(request)), bad_headers[_i].status);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE), 0);
}

static const struct mana_sge bad_sges[] = {
    {RIG_IOVA, WQ_BUS_KEY + 1, 40},   {RIG_IOVA, WQ_BUS_KEY, 39},
    {RIG_IOVA, WQ_BUS_KEY, 4097},     {RIG_IOVA + RIG_MEMORY_SIZE - 8, WQ_BUS_KEY, 40},
    {UINT64_MAX - 8, WQ_BUS_KEY, 40},
};

TEST_EACH(a_request_that_cannot_be_read_halts_the_channel_until_it_is_remade, bad_sges)
{
    struct mana_request request = list_devices();

    rig_post(&rig.sq, 0, NULL, sizeof(struct mana_channel_oob), &bad_sges[_i], 1);
    rig_submit(&request, sizeof(request));
    ck_assert(!rig_collect());
    ck_assert_uint_eq(rig_window(MANA_WINDOW_DESTROY, NULL), 0);
    rig_establish();
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE), 0);
}

TEST(a_second_establish_is_refused_and_harms_nothing)
{
    ck_assert_uint_ne(rig_window(MANA_WINDOW_ESTABLISH, NULL), 0);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE), 0);
}

/* Each ring in turn is unmapped, and then the vector does not exist. */
TEST_WITH(a_bad_establish_is_refused_and_can_be_tried_again, MANA_WINDOW_RINGS + 1, 60)
{
    struct mana_window window = {.vector = _i == MANA_WINDOW_RINGS ? RIG_VECTORS : 0};

    ck_assert_uint_eq(rig_window(MANA_WINDOW_DESTROY, NULL), 0);
    for (int ring = 0; ring < MANA_WINDOW_RINGS; ring++)
        mana_window_set_ring(&window, ring, ring == _i ? 0x1000 : rig_allocate(MANA_PAGE_SIZE));
    ck_assert_uint_ne(rig_window(MANA_WINDOW_ESTABLISH, &window), 0);
    ck_assert(!rig.function->shared.queues.page_users[DOORBELL_DRIVER_PAGE]);
    rig_establish();
}

TEST(destroying_the_channel_frees_all_that_the_driver_made)
{
    uint32_t page = rig_allocate_doorbell();
    struct rig_ring eq = rig_create_eq(page, 1);
    uint64_t region = rig_region(&eq);

    ck_assert_uint_eq(rig_window(MANA_WINDOW_DESTROY, NULL), 0);
    ck_assert(!doorbells_page_is_allocated(&rig.function->shared.queues, page));
    ck_assert_ptr_null(queues_find(&rig.function->shared.queues, MANA_QUEUE_EQ, eq.id));
    ck_assert_ptr_null(map_get(&rig.function->shared.regions.by_handle, region));
    rig_establish();
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_REGISTER_DEVICE, MANA_DEVICE_RDMA), 0);
}

static char logged[300];

static void keep(enum log_level level UNUSED, const char *message)
{
    snprintf(logged, sizeof(logged), "%s", message);
}

TEST(every_refusal_is_logged_with_its_own_reason_only)
{
    log_open("test", LOG_LEVEL_INFO);
    log_set_sink(keep);
    RIG_CALL(MANA_CMD_TEST_EQ, MANA_DEVICE_NONE, mana_test_eq_request, .eq_id = 77);
    ck_assert_str_eq(logged, "refused test_eq with status 0x7e02: there is no EQ 77");
    json_decref(rig_control("{\"command\":\"fault-pf\",\"reply\":\"fail\",\"status\":9}"));
    rig_bare_call(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE);
    ck_assert_str_eq(logged, "refused list_devices with status 0x9");
}
