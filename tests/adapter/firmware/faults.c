/* The PF's misbehaviour on request. */
#include "adapter/support/rig.h"
#include "support/test.h"

TEST_FIXTURE(rig_start, rig_stop);

/* `members` go in a fault-pf request. Says whether it was accepted. */
static bool fault(const char *members)
{
    char text[200];

    snprintf(text, sizeof(text), "{\"command\":\"fault-pf\",%s}", members);

    json_t *reply = rig_control(text);
    bool accepted = json_is_object(reply) && !json_object_get(reply, "error");

    json_decref(reply);
    return accepted;
}

static uint16_t submit(void)
{
    const struct mana_request request =
        rig_header(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE, sizeof(request));

    rig_submit(&request, sizeof(request));
    return request.header.slot;
}

static uint32_t deregister(void)
{
    return rig_bare_call(MANA_CMD_DEREGISTER_DEVICE, MANA_DEVICE_RDMA);
}

TEST(a_failure_hits_the_chosen_requests_and_they_are_not_run)
{
    ck_assert(fault("\"reply\":\"Fail\",\"code\":5,\"after\":1,\"count\":2,\"status\":77"));
    ck_assert_uint_eq(deregister(), 0);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_REGISTER_DEVICE, MANA_DEVICE_RDMA), 0);
    ck_assert_uint_eq(deregister(), 77);
    ck_assert_uint_eq(deregister(), 77);
    ck_assert_uint_eq(deregister(), 0);
}

TEST(none_ends_a_fault)
{
    ck_assert(fault("\"reply\":\"fail\",\"count\":100"));
    ck_assert(fault("\"reply\":\"none\""));
    ck_assert_uint_eq(deregister(), 0);
}

TEST(a_late_reply_is_overtaken_and_then_arrives)
{
    ck_assert(fault("\"reply\":\"late\",\"delay_ms\":20"));

    uint16_t late = submit();
    uint16_t prompt = submit();

    ck_assert(rig_collect());
    ck_assert_uint_eq(rig.response.response.header.slot, prompt);
    while (!rig_collect())
        loop_turn(rig.loop, UINT64_MAX);
    ck_assert_uint_eq(rig.response.response.header.slot, late);
}

TEST(a_late_reply_goes_with_its_channel)
{
    ck_assert(fault("\"reply\":\"late\",\"delay_ms\":3600000"));
    submit();
    ck_assert(!rig_collect());
    ck_assert_uint_eq(rig_window(MANA_WINDOW_DESTROY, NULL), 0);
    ck_assert_uint_eq(rig.function->firmware.channel.reply_count, 0);
}

TEST(a_reply_can_be_missing_and_another_doubled)
{
    ck_assert(fault("\"reply\":\"missing\""));
    submit();
    ck_assert(!rig_collect());
    ck_assert(fault("\"reply\":\"duplicate\""));

    uint16_t slot = submit();

    for (int copy = 0; copy < 2; copy++) {
        ck_assert(rig_collect());
        ck_assert_uint_eq(rig.response.response.header.slot, slot);
    }
}

TEST(a_reply_can_be_short_or_for_the_wrong_slot)
{
    ck_assert(fault("\"reply\":\"short\""));
    submit();
    ck_assert(rig_collect());
    ck_assert_uint_lt(rig.response_size, sizeof(struct mana_response));
    ck_assert(fault("\"reply\":\"wrong\""));

    uint16_t slot = submit();

    ck_assert(rig_collect());
    ck_assert_uint_ne(rig.response.response.header.slot, slot);
}

static const struct {
    const char *members;
    uint32_t type, data;
} events[] = {
    {"\"event\":\"reset-request\"", 135, 0},         {"\"event\":\"reconfigure\"", 132, 0},
    {"\"event\":\"rdma-suspend\"", 134, 0x10000000}, {"\"event\":\"rdma-resume\"", 134, 0x20000000},
    {"\"event\":\"link-up\"", 133, 0x02000000},      {"\"event\":\"link-down\"", 133, 0x03000000},
};

TEST_EACH(an_event_arrives_on_the_channels_eq, events)
{
    struct mana_eqe event;

    ck_assert(rig_poll(&rig.eq, &event, sizeof(event)));
    ck_assert(fault(events[_i].members));
    ck_assert(rig_poll(&rig.eq, &event, sizeof(event)));
    ck_assert_uint_eq(MANA_GET(MANA_EQE_TYPE, event.info), events[_i].type);
    ck_assert_uint_eq(event.data[0], events[_i].data);
}

TEST(a_vanished_function_reads_all_ones_until_it_is_reset)
{
    ck_assert(fault("\"event\":\"vanish\""));
    ck_assert_uint_eq(rig_read(0, MANA_REG_VERSION, 4), UINT32_MAX);
    submit();
    ck_assert(!rig_collect());
    ck_assert(!fault("\"event\":\"reset-request\""));
    ck_assert_int_eq(rig_send(VFIO_USER_DEVICE_RESET, NULL, 0, NULL), 0);
    rig_enable();
    rig_establish();
}

static const char *const mistakes[] = {
    "\"reply\":\"explode\"",           "\"reply\":7",
    "\"reply\":\"fail\",\"count\":-1", "\"reply\":\"fail\",\"status\":0",
    "\"reply\":\"fail\",\"cuont\":2",  "\"reply\":\"late\",\"delay_ms\":0",
    "\"event\":\"eclipse\"",           "\"event\":null",
};

TEST_EACH(a_mistaken_request_is_refused_and_sets_nothing, mistakes)
{
    ck_assert(!fault(mistakes[_i]));
    ck_assert_uint_eq(deregister(), 0);
}
