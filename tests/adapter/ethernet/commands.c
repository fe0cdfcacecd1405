/* The Ethernet device's PF commands. */
#include "adapter/support/rig.h"
#include "mana/ethernet.h"
#include "support/test.h"

#define CALL(code, ...) RIG_CALL(code, MANA_DEVICE_ETHERNET, __VA_ARGS__)

TEST_FIXTURE(rig_start, rig_stop);

static struct mana_create_wq_request good_create(void)
{
    const struct rig_ring wq = rig_new_ring(MANA_PAGE_SIZE), cq = rig_new_ring(MANA_PAGE_SIZE);
    struct mana_create_wq_request request = {
        .request = rig_header(MANA_CMD_CREATE_WQ, MANA_DEVICE_ETHERNET, sizeof(request)),
        .vport = RIG_VPORT,
        .type = MANA_QUEUE_SQ,
        .wq_size = wq.size,
        .cq_size = cq.size,
        .eq_id = MANA_NO_EQ,
    };

    request.wq_region = rig_region(&wq);
    request.cq_region = rig_region(&cq);
    return request;
}

static uint32_t configure_transmit(uint64_t vport, uint32_t doorbell)
{
    return CALL(MANA_CMD_CONFIGURE_TRANSMIT, mana_configure_transmit_request, .vport = vport,
                .doorbell = doorbell);
}

static uint32_t destroy(uint32_t type, uint64_t handle)
{
    return CALL(MANA_CMD_DESTROY_WQ, mana_destroy_wq_request, .type = type, .handle = handle);
}

TEST(the_device_answers_its_query_before_it_is_registered)
{
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_DEREGISTER_DEVICE, MANA_DEVICE_ETHERNET), 0);
    ck_assert_uint_eq(CALL(MANA_CMD_QUERY_ETHERNET, mana_query_ethernet_request, .major = 1),
                      EXT_STATUS_INVALID);
    ck_assert_uint_eq(CALL(MANA_CMD_QUERY_ETHERNET, mana_query_ethernet_request, .minor = 1), 0);
    ck_assert_uint_eq(RIG_RESPONSE(mana_query_ethernet_response)->vports, 1);
    ck_assert_uint_eq(RIG_RESPONSE(mana_query_ethernet_response)->frame_size, 9014);
}

TEST(the_one_vport_has_the_functions_mac)
{
    ck_assert_uint_eq(CALL(MANA_CMD_QUERY_VPORT, mana_query_vport_request, .index = 1),
                      EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(CALL(MANA_CMD_QUERY_VPORT, mana_query_vport_request, .index = 0), 0);
    ck_assert_mem_eq((uint8_t *)&rig.response + 48, ((uint8_t[]){RIG_MAC}), ETH_ALEN);
    ck_assert_uint_eq(RIG_RESPONSE(mana_query_vport_response)->vport, RIG_VPORT);
}

TEST(queues_come_after_the_transmit_settings_and_only_so_many)
{
    const struct mana_create_wq_request first = good_create(), second = good_create();

    ck_assert_uint_eq(configure_transmit(RIG_VPORT + 1, 0), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(configure_transmit(RIG_VPORT, 9), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(rig_call(&first, sizeof(first)), EXT_STATUS_WRONG_STATE);
    ck_assert_uint_eq(configure_transmit(RIG_VPORT, 0), 0);
    ck_assert_uint_eq(rig_call(&first, sizeof(first)), 0);

    uint64_t handle = RIG_RESPONSE(mana_create_wq_response)->handle;

    for (int i = 1; i < VPORT_QUEUES; i++) {
        const struct mana_create_wq_request more = good_create();

        ck_assert_uint_eq(rig_call(&more, sizeof(more)), 0);
    }
    ck_assert_uint_eq(rig_call(&second, sizeof(second)), EXT_STATUS_EXHAUSTED);
    ck_assert_uint_eq(destroy(MANA_QUEUE_RQ, handle), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(destroy(MANA_QUEUE_SQ, handle), 0);
    ck_assert_uint_eq(destroy(MANA_QUEUE_SQ, handle), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(rig_call(&first, sizeof(first)), EXT_STATUS_INVALID);
    ck_assert_uint_eq(rig_call(&second, sizeof(second)), 0);
}

static const struct {
    size_t offset;
    uint32_t value, status;
} bad_creates[] = {
    {offsetof(struct mana_create_wq_request, vport), 2, EXT_STATUS_NOT_FOUND},
    {offsetof(struct mana_create_wq_request, type), MANA_QUEUE_CQ, EXT_STATUS_INVALID},
    {offsetof(struct mana_create_wq_request, wq_region), 999, EXT_STATUS_INVALID},
    {offsetof(struct mana_create_wq_request, cq_size), 8192, EXT_STATUS_INVALID},
    {offsetof(struct mana_create_wq_request, eq_id), 999, EXT_STATUS_NOT_FOUND},
};

TEST_EACH(a_refused_queue_leaves_its_regions_with_the_driver, bad_creates)
{
    struct mana_create_wq_request good = good_create(), bad = good;

    memcpy((char *)&bad + bad_creates[_i].offset, &bad_creates[_i].value, sizeof(uint32_t));
    ck_assert_uint_eq(configure_transmit(RIG_VPORT, 0), 0);
    ck_assert_uint_eq(rig_call(&bad, sizeof(bad)), bad_creates[_i].status);
    ck_assert_uint_eq(rig_call(&good, sizeof(good)), 0);
}

TEST(a_fence_gives_a_cqe_that_uses_no_wqe)
{
    struct rig_port_queue rq = rig_create_port_queue(MANA_QUEUE_RQ, MANA_NO_EQ);
    struct mana_cqe cqe;

    ck_assert_uint_eq(CALL(MANA_CMD_FENCE_RQ, mana_handle_request, .handle = 0),
                      EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(CALL(MANA_CMD_FENCE_RQ, mana_handle_request, .handle = rq.handle), 0);
    ck_assert(rig_poll(&rq.cq, &cqe, sizeof(cqe)));
    ck_assert_uint_eq(cqe.data[0], 0x43);
}

TEST(steering_names_only_the_ports_own_rq_in_a_table_inside_the_message)
{
    uint64_t rq = rig_create_port_queue(MANA_QUEUE_RQ, MANA_NO_EQ).handle;
    struct {
        struct mana_configure_receive_request head;
        uint64_t table[2];
    } message = {
        {.request = rig_header(MANA_CMD_CONFIGURE_RECEIVE, MANA_DEVICE_ETHERNET, sizeof(message)),
         .vport = RIG_VPORT,
         .table_entries = 2,
         .table_offset = sizeof(message.head),
         .update_table = 1},
        {rq, rq}};

    ck_assert_uint_eq(rig_set_receiving(2, rq), EXT_STATUS_INVALID);
    ck_assert_uint_eq(rig_set_receiving(1, rq + 1), EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(rig_call(&message, sizeof(message)), 0);
    message.table[1]++;
    ck_assert_uint_eq(rig_call(&message, sizeof(message)), EXT_STATUS_NOT_FOUND);
    message.head.table_offset++;
    ck_assert_uint_eq(rig_call(&message, sizeof(message)), EXT_STATUS_INVALID);
    message.head.vport++;
    ck_assert_uint_eq(rig_call(&message, sizeof(message)), EXT_STATUS_NOT_FOUND);
}
