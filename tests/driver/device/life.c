/* A device's bring-up, teardown and recovery. */
#include "contract/version.h"
#include "extension/commands.h"
#include "mana/ethernet_commands.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <inttypes.h>
#include <string.h>

TEST_FIXTURE(daemon_open, daemon_close);

/* The log without its repeats of 0x30004, of which there is one for each address of this host. */
static void expect_commands(const uint32_t *codes, size_t count)
{
    size_t seen = 0;

    for (size_t i = 0; i < script.commands; i++) {
        if (i && script.codes[i] == MANA_CMD_CONFIGURE_IP && script.codes[i - 1] == script.codes[i])
            continue;
        ck_assert_uint_lt(seen, count);
        ck_assert_uint_eq(script.codes[i], codes[seen++]);
    }
    ck_assert_uint_eq(seen, count);
}

TEST(bring_up_and_teardown_send_their_commands_in_the_order_of_linux)
{
    // clang-format off
    static const uint32_t up[] = {
        10, 1, 3, 2, 4, 0x20001, 0x20008, 0x20008, 4,
        25, 12, 10, 0x20003, 25, 25, 0x20004, 25, 25, 0x20004, 0x20007,
        0x30001, 25, 12, 10, 25, 12, 10, 0x30002, 0x30005, 0x30004};
    static const uint32_t down[] = {
        0x30004, 0x30003, 10, 13, 10, 13, 0x20007, 0x20005, 0x20005, 10, 13, 5, 5};
    // clang-format on

    ck_assert_int_eq(daemon_add_device(0), 0);
    expect_commands(up, ARRAY_SIZE(up));
    script.commands = 0;
    device_delete(daemon_device(), NULL, NULL);
    run_until(!task_count());
    expect_commands(down, ARRAY_SIZE(down));
    ck_assert_uint_eq(script.resets, 0);
}

static uint32_t expect_no_listing(UNUSED const union message *request)
{
    ck_assert_ptr_null(device_next(NULL));
    return 0;
}

TEST(a_device_is_listed_only_when_fully_started)
{
    script.before = expect_no_listing;
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_ptr_nonnull(device_next(NULL));
    ck_assert_int_eq(daemon_add_device(0), -EEXIST);
}

static const char *const bad_names[] = {
    "", ".", "..", "-x", "a/b", "a b", "a\033[0m", "abcdefghijklmnopqrstuvwxyz012345"};

static void keep_error(void *error, int outcome, UNUSED const char *reason)
{
    *(int *)error = outcome;
}

TEST_EACH(a_name_that_cannot_be_a_file_is_refused, bad_names)
{
    int error = 0;

    device_add(&(struct device_spec){.name = bad_names[_i]}, keep_error, &error);
    ck_assert_int_eq(error, -EINVAL);
}

TEST(registers_that_read_all_ones_fail_the_start_and_say_so)
{
    script.reads_all_ones = true;
    ck_assert_int_eq(daemon_add_device(0), -ENODEV);
    ck_assert_ptr_nonnull(strstr(daemon_refusal, "read all ones"));
}

TEST(a_handshake_that_never_ends_fails_at_its_deadline_and_names_the_stage)
{
    script.keeps_window = true;
    ck_assert_int_eq(daemon_add_device(20), -ETIMEDOUT);
    ck_assert_ptr_nonnull(strstr(daemon_refusal, "while establishing the hardware channel"));
}

static void ask_for_reset(void)
{
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_RESET_REQUEST, 0, 0);
}

static void reconfigure_fpga(void)
{
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_FPGA_RECONFIGURE, 0, 0);
}

static void service(enum mana_service_kind kind)
{
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_SERVICE, MANA_PUT(MANA_EQE_SERVICE_KIND, kind), 0);
}

static void suspend_rdma_briefly(void)
{
    service(MANA_SERVICE_RDMA_SUSPEND);
    service(MANA_SERVICE_RDMA_RESUME);
}

static void take_away_and_return(void)
{
    script.absent = true;
    script_request_release();
    run_until(daemon_device()->state == DEVICE_WAITING && !daemon_device()->gdma.bus);
    script.absent = false;
}

static void reset_by_operator(void)
{
    device_reset(daemon_device(), NULL, NULL);
}

static void vanish_until_reset(void)
{
    script.reads_all_ones = true;
    run_until(script.resets);
    script.reads_all_ones = false;
}

static const struct {
    void (*happen)(void);
    unsigned int opens, resets, restarts;
} mishaps[] = {
    {ask_for_reset, 1, 1, 1},        {reconfigure_fpga, 1, 0, 1},  {suspend_rdma_briefly, 1, 0, 0},
    {script_lose, 2, 0, 1},          {reset_by_operator, 1, 1, 1}, {vanish_until_reset, 1, 1, 1},
    {take_away_and_return, 2, 1, 1},
};

TEST_EACH(after_a_reset_or_a_death_programs_are_told_and_can_open_the_device_again, mishaps)
{
    struct peer peer;

    ck_assert_int_eq(daemon_add_device(0), 0);
    unsigned int objects = script.objects, mappings = script.mappings;

    ck_assert_int_eq(peer_open(&peer), 0);
    int64_t pd = peer_call(&peer, "pd.create", " ");

    ck_assert_int_gt(peer_create_qp(&peer, pd, peer_create_cq(&peer)), 0);
    uint32_t index = daemon_device()->index;

    mishaps[_i].happen();
    ck_assert_int_eq(peer_next_event(&peer, NULL), -1);
    run_until(daemon_device()->state == DEVICE_RUNNING);
    ck_assert_uint_eq(script.opens, mishaps[_i].opens);
    ck_assert_uint_eq(script.resets, mishaps[_i].resets);
    ck_assert_uint_eq(daemon_device()->counters.restarts, mishaps[_i].restarts);
    ck_assert_uint_ne(daemon_device()->index, index);
    ck_assert_uint_eq(script.objects, objects);
    ck_assert_uint_eq(script.mappings, mappings);
    ck_assert_int_eq(peer_create_cq(&peer), -EIO);
    ck_assert_int_eq(peer_call(&peer, "pd.destroy", "'pd':%" PRId64, pd), 0);
    ck_assert_int_eq(peer_call(&peer, "context.close", " "), 0);
    peer_disconnect(&peer);
    ck_assert_int_eq(peer_open(&peer), 0);
    ck_assert_uint_eq(peer_use_everything(&peer), 0);
    peer_disconnect(&peer);
}

TEST(suspended_rdma_waits_for_the_host_to_resume_it)
{
    struct peer peer;

    ck_assert_int_eq(daemon_add_device(0), 0);
    service(MANA_SERVICE_RDMA_SUSPEND);
    run_until(script_count(MANA_CMD_DISABLE_QUEUE) == 2);
    ck_assert_int_eq(peer_open(&peer), -ENODEV);
    ck_assert_ptr_nonnull(strstr(daemon_refusal, "the host has suspended RDMA"));
    ck_assert_uint_eq(script_count(MANA_CMD_CREATE_ADAPTER), 1);
    peer_disconnect(&peer);
    service(MANA_SERVICE_RDMA_RESUME);
    run_until(daemon_device()->state == DEVICE_RUNNING);
    ck_assert_uint_eq(script_count(MANA_CMD_DESTROY_WQ), 0);
}

static uint32_t suspend_at_create_adapter(const union message *request)
{
    if (request->request.header.code != MANA_CMD_CREATE_ADAPTER)
        return 0;
    service(MANA_SERVICE_RDMA_SUSPEND);
    return 1;
}

TEST(a_suspension_during_bring_up_is_waited_for)
{
    script.before = suspend_at_create_adapter;
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(daemon_device()->state, DEVICE_SUSPENDED);
    script.before = NULL;
    service(MANA_SERVICE_RDMA_RESUME);
    run_until(daemon_device()->state == DEVICE_RUNNING);
    ck_assert_uint_eq(script_count(MANA_CMD_DESTROY_WQ), 0);
}

static void note_loss(void *arg, UNUSED struct device *device)
{
    *(bool *)arg = true;
}

TEST(an_overflow_of_the_shared_event_queue_is_made_known)
{
    static bool lost;
    static struct device_observer observer = {.completion_events_lost = note_loss, .arg = &lost};

    ck_assert_int_eq(daemon_add_device(0), 0);
    devices_observe(&observer);
    for (size_t i = 0; i <= MANA_EQ_SIZE / sizeof(struct mana_eqe); i++)
        script_event(daemon_device()->completions.id, MANA_EQE_THROTTLE, 0, 0);
    run_until(lost);
    list_remove(&observer.link);
}

TEST(the_host_may_set_any_timeout)
{
    ck_assert_int_eq(daemon_add_device(0), 0);
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_RECONFIGURE,
                 MANA_PUT(MANA_EQE_KEY, MANA_RECONFIGURE_TIMEOUT) | 600000, 0);
    run_until(daemon_device()->gdma.timeout_ms == 600000);
}

static void withhold(UNUSED const union message *request, struct reply *reply)
{
    reply->withheld = true;
}

TEST(deleting_a_device_twice_during_a_command_fails_the_call_and_tears_it_down_once)
{
    int first = 1, second = 1;
    struct peer peer;

    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
    struct device *device = daemon_device();

    unsigned int regions = script_count(MANA_CMD_CREATE_REGION);

    script.after = withhold;
    peer_send(&peer, "cq.create", "'cqe':1,'bytes':4096");
    run_until(script_count(MANA_CMD_CREATE_REGION) > regions);
    device_delete(device, keep_error, &first);
    device_delete(device, keep_error, &second);
    ck_assert_ptr_null(daemon_device());
    ck_assert_int_eq(peer_receive(&peer), -ENODEV);
    ck_assert_int_eq(peer_next_event(&peer, NULL), -1);
    run_until(!first && !second);
    ck_assert_uint_eq(script.resets, 1);
    peer_disconnect(&peer);
}

static uint32_t refuse_rdma(const union message *request)
{
    return request->request.header.code == MANA_CMD_CREATE_ADAPTER ? EXT_STATUS_EXHAUSTED : 0;
}

TEST(a_device_that_cannot_restart_is_shown_as_failed_until_it_can)
{
    int outcome = 1;
    struct peer peer;

    ck_assert_int_eq(daemon_add_device(0), 0);
    script.before = refuse_rdma;
    device_reset(daemon_device(), keep_error, &outcome);
    run_until(outcome != 1);
    ck_assert_int_eq(outcome, -ENOMEM);
    ck_assert_int_eq(daemon_device()->state, DEVICE_FAILED);
    ck_assert_int_eq(peer_open(&peer), -ENODEV);
    ck_assert_ptr_nonnull(strstr(daemon_refusal, "while creating the RDMA adapter"));
    peer_disconnect(&peer);
    script.before = NULL;
    device_reset(daemon_device(), keep_error, &outcome);
    run_until(!outcome);
    ck_assert_int_eq(daemon_device()->state, DEVICE_RUNNING);
}

TEST(the_link_events_of_the_adapter_move_the_port_and_each_fall_is_counted)
{
    struct peer peer;

    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
    for (uint64_t falls = 1; falls <= 2; falls++) {
        script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_RECONFIGURE,
                     MANA_PUT(MANA_EQE_KEY, MANA_RECONFIGURE_LINK_DOWN), 0);
        ck_assert_int_eq(peer_next_event(&peer, NULL), IBV_EVENT_PORT_ERR);
        ck_assert_int_eq(peer_call(&peer, "context.port", "'port':1"), IBV_PORT_DOWN);
        ck_assert_uint_eq(daemon_device()->counters.link_downed, falls);
        script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_RECONFIGURE,
                     MANA_PUT(MANA_EQE_KEY, MANA_RECONFIGURE_LINK_UP), 0);
        ck_assert_int_eq(peer_next_event(&peer, NULL), IBV_EVENT_PORT_ACTIVE);
    }
    peer_disconnect(&peer);
}

TEST(a_device_restricted_to_another_namespace_is_neither_seen_nor_opened)
{
    struct peer peer;

    ck_assert_int_eq(daemon_add_device(0), 0);
    device_set_netns(daemon_device(), UINT64_MAX);
    ck_assert_int_eq(peer_open(&peer), -ENODEV);
    for (size_t listed = 0; listed <= 1; listed++) {
        ck_assert_int_eq(peer_call(&peer, "context.devices", "'version':%d", CONTRACT_VERSION), 0);
        ck_assert_uint_eq(json_array_size(json_object_get(peer.result, "devices")), listed);
        device_set_netns(daemon_device(), 0);
    }
    peer_disconnect(&peer);
}
