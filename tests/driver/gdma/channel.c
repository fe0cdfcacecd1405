/* The hardware channel under late, duplicate, short, wrong and missing replies. */
#include "gdma/command.h"
#include "mana/counters.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <string.h>

#define SHORT_TIMEOUT_MS 30

/* A query whose answer repeats the number that it was given. */
struct query {
    uint64_t number, answer;
    int error;
    bool done;
};

static struct reply held[32];
static size_t held_count;
static struct device *device;

static void start(void)
{
    daemon_open();
    script.extended = true;
    ck_assert_int_eq(daemon_add_device(0), 0);
    device = daemon_device();
}

TEST_FIXTURE(start, daemon_close);

static void echo(const union message *request, struct reply *reply)
{
    if (request->request.header.code == MANA_CMD_QUERY_PORT_COUNTERS)
        ((struct mana_port_counters_response *)&reply->message)->counters[0] =
            ((const struct mana_handle_request *)request)->handle;
}

static void hold(const union message *request, struct reply *reply)
{
    echo(request, reply);
    held[held_count++] = *reply;
    reply->withheld = true;
}

static void ask(void *arg)
{
    struct query *query = arg;
    struct mana_handle_request request = {.handle = query->number};
    struct mana_port_counters_response response;

    query->error =
        GDMA_CALL(&device->gdma, MANA_CMD_QUERY_PORT_COUNTERS, &request, &response, NULL);
    query->answer = response.counters[0];
    query->done = true;
}

static void expect_a_working_channel(void)
{
    script.after = echo;
    /* More than every ring holds, so that each wraps. */
    for (uint64_t number = 1; number <= 600; number++) {
        struct query query = {.number = number};

        daemon_run(ask, &query);
        ck_assert_int_eq(query.error, 0);
        ck_assert_uint_eq(query.answer, number);
    }
    ck_assert_uint_eq(script.resets, 0);
}

TEST(as_many_requests_as_announced_are_in_flight_and_may_be_answered_in_any_order)
{
    struct query queries[10];

    script.after = hold;
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        queries[i] = (struct query){.number = 100 + i};
        ck_assert_int_eq(task_start(ask, &queries[i]), 0);
    }
    run_until(held_count);
    ck_assert_uint_eq(held_count, script.depth);
    script.after = echo;
    while (held_count)
        script_send(&held[--held_count]);
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        run_until(queries[i].done);
        ck_assert_int_eq(queries[i].error, 0);
        ck_assert_uint_eq(queries[i].answer, 100 + i);
    }
}

/* MANA's own PF announces a depth too, which no public driver uses. */
static void become_mana(void)
{
    script.extended = false;
    device_reset(device, NULL, NULL);
    run_until(device->state == DEVICE_RUNNING);
    script.resets = 0;
}

TEST(mana_is_sent_one_request_at_a_time)
{
    struct query queries[3] = {0};

    become_mana();
    script.after = hold;
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
        ck_assert_int_eq(task_start(ask, &queries[i]), 0);
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        run_until(held_count > i);
        ck_assert_uint_eq(held_count, i + 1);
        script_send(&held[i]);
    }
    run_until(queries[2].done);
    script.after = NULL;
}

static void echo_no_header(const union message *request, struct reply *reply)
{
    echo(request, reply);
    reply->message.response.header.code = reply->message.response.activity = 0;
}

TEST(mana_need_not_echo_the_code_or_the_activity)
{
    become_mana();
    script.after = echo_no_header;
    for (uint64_t number = 1; number <= 3; number++) {
        struct query query = {.number = number};

        daemon_run(ask, &query);
        ck_assert_int_eq(query.error, 0);
        ck_assert_uint_eq(query.answer, number);
    }
    script.after = NULL;
}

TEST(a_slow_command_holds_up_no_other)
{
    struct query slow = {.number = 7};

    script.after = hold;
    ck_assert_int_eq(task_start(ask, &slow), 0);
    run_until(held_count);
    expect_a_working_channel();
    ck_assert(!slow.done);
    script_send(&held[0]);
    run_until(slow.done);
    ck_assert_uint_eq(slow.answer, 7);
}

TEST(a_late_reply_is_counted_and_is_not_taken_for_the_next_request)
{
    struct query first = {.number = 1}, second = {.number = 2};

    script.after = hold;
    device->gdma.timeout_ms = SHORT_TIMEOUT_MS;
    daemon_run(ask, &first);
    ck_assert_int_eq(first.error, -ETIMEDOUT);
    device->gdma.timeout_ms = DEVICE_COMMAND_TIMEOUT_MS;
    ck_assert_int_eq(task_start(ask, &second), 0);
    run_until(held_count == 2);
    ck_assert_uint_ne(held[0].message.response.header.slot, held[1].message.response.header.slot);
    script_send(&held[0]);
    script_send(&held[1]);
    run_until(second.done);
    ck_assert_uint_eq(second.answer, 2);
    ck_assert_uint_eq(device->counters.gdma.command_timeouts, 1);
    ck_assert_uint_eq(device->counters.gdma.late_replies, 1);
    expect_a_working_channel();
}

static const bool on_mana[] = {false, true};

TEST_EACH(a_duplicate_reply_is_dropped_even_when_its_slot_is_in_use_again, on_mana)
{
    struct query queries[] = {{.number = 1}, {.number = 2}};

    if (on_mana[_i])
        become_mana();
    script.after = hold;
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        ck_assert_int_eq(task_start(ask, &queries[i]), 0);
        run_until(held_count > i);
        script_send(&held[0]);
        run_until(device->counters.gdma.bad_replies == 2 * i);
        run_until(i || queries[0].done);
        script_send(&held[i]);
        run_until(device->counters.gdma.bad_replies == i + 1);
        run_until(queries[i].done);
        ck_assert_uint_eq(queries[i].answer, i + 1);
    }
    ck_assert_uint_eq(held[0].message.response.header.slot, held[1].message.response.header.slot);
    ck_assert_uint_eq(device->counters.gdma.bad_replies, 2);
    expect_a_working_channel();
}

static const struct damage {
    uint32_t length;               /* 0: as it should be */
    uint32_t code, slot, activity; /* added */
    int error;
} damages[] = {
    {.length = 31, .error = -ETIMEDOUT},  {.length = 40, .error = -EPROTO},
    {.length = 1000, .error = -EPROTO},   {.length = UINT32_MAX, .error = -ETIMEDOUT},
    {.code = 1, .error = -EPROTO},        {.slot = 1, .error = -ETIMEDOUT},
    {.slot = 60000, .error = -ETIMEDOUT}, {.activity = 1, .error = -ETIMEDOUT},
};
static const struct damage *damage;

static void damage_once(UNUSED const union message *request, struct reply *reply)
{
    reply->length = damage->length ? damage->length : reply->length;
    reply->message.response.header.code += damage->code;
    reply->message.response.header.slot += damage->slot;
    reply->message.response.activity += damage->activity;
    script.after = NULL;
}

TEST_EACH(a_short_long_or_wrong_reply_fails_only_its_query, damages)
{
    struct query query = {0};

    damage = &damages[_i];
    script.after = damage_once;
    device->gdma.timeout_ms = SHORT_TIMEOUT_MS;
    daemon_run(ask, &query);
    ck_assert_int_eq(query.error, damage->error);
    ck_assert_uint_eq(device->counters.gdma.bad_replies, 1);
    expect_a_working_channel();
}

TEST_EACH(a_command_whose_outcome_is_unknown_resets_the_function, damages)
{
    struct peer peer;

    ck_assert_int_eq(peer_open(&peer), 0);
    damage = &damages[_i];
    script.after = damage_once;
    device->gdma.timeout_ms = SHORT_TIMEOUT_MS;
    ck_assert_int_eq(peer_call(&peer, "pd.create", " "), damage->error);
    ck_assert_ptr_nonnull(strstr(daemon_refusal, "create a protection domain"));
    ck_assert_uint_eq(script.resets, 1);
    run_until(device->state == DEVICE_RUNNING);
    peer_disconnect(&peer);
}

static void shorten_as_older_firmware(const union message *request, struct reply *reply)
{
    echo(request, reply);
    reply->length -= 7 * sizeof(uint64_t);
    script.after = NULL;
}

TEST(a_reply_of_an_older_version_is_accepted)
{
    struct query query = {.number = 5};

    script.after = shorten_as_older_firmware;
    daemon_run(ask, &query);
    ck_assert_int_eq(query.error, 0);
    ck_assert_uint_eq(query.answer, 5);
}

TEST(a_channel_with_no_slot_left_is_reset_and_fails_those_in_line)
{
    struct query queries[6] = {0};

    script.after = hold;
    device->gdma.timeout_ms = SHORT_TIMEOUT_MS;
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
        ck_assert_int_eq(task_start(ask, &queries[i]), 0);
    run_until(script.resets);
    script.after = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        run_until(queries[i].done);
        ck_assert_int_eq(queries[i].error, i < script.depth ? -ETIMEDOUT : -ENODEV);
    }
    run_until(device->state == DEVICE_RUNNING);
}

TEST(a_reply_whose_interrupt_is_lost_is_found_long_before_the_deadline)
{
    struct query query = {.number = 3};

    script.after = echo;
    script.loses_interrupts = true;
    device->gdma.timeout_ms = 1000000;
    daemon_run(ask, &query);
    script.loses_interrupts = false;
    ck_assert_int_eq(query.error, 0);
    ck_assert_uint_eq(query.answer, 3);
}

TEST(impossible_entries_on_the_channel_are_counted_and_passed_over)
{
    script_completion(999, 0, 64);
    script_completion(3, 5, 64);
    script_event(SCRIPT_CHANNEL_EQ, 77, 0, 0);
    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_CHANNEL_EQ, 0xffff0009, 0);
    run_until(device->counters.gdma.impossible_entries == 4);
    expect_a_working_channel();
}

TEST(an_event_queue_that_overflows_is_counted_and_goes_on)
{
    for (int i = 0; i < 300; i++)
        script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_THROTTLE, 0, 0);
    run_until(device->counters.gdma.impossible_entries == 1);
    expect_a_working_channel();
}
