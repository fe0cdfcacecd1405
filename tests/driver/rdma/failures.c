/* Fails each PF command and each allocation in turn, and leaves at each point. Nothing may leak. */
#include "extension/commands.h"
#include "rdma/usage.h"
#include "scripted/daemon.h"
#include "service/service.h"
#include "support/test.h"

#include <dirent.h>
#include <sys/socket.h>
#include <unistd.h>

static const struct {
    bool extended, client_maps;
    uint32_t depth;
} functions[] = {{false, false, 16}, {true, false, 4}, {false, true, 1}, {true, true, 1}};

static unsigned int victim; /* the number of the command that fails */
static struct peer peer;

struct holdings {
    unsigned int objects, mappings, descriptors;
};

TEST_FIXTURE(daemon_open, daemon_close);

static void choose_function(int row)
{
    script.extended = functions[row].extended;
    script.client_maps = functions[row].client_maps;
    script.depth = functions[row].depth;
}

static struct holdings holdings(void)
{
    struct holdings now = {script.objects, script.mappings, 0};
    DIR *folder = opendir("/proc/self/fd");

    ck_assert_ptr_nonnull(folder);
    while (readdir(folder))
        now.descriptors++;
    closedir(folder);
    return now;
}

/* Exactly the limit can be charged only to an empty account. */
static void expect_an_empty_account(struct usage *usage)
{
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++) {
        ck_assert_int_eq(usage_charge(usage, kind, usage_default_limit(kind), NULL), 0);
        usage_credit(usage, kind, usage_default_limit(kind));
    }
}

/* Runs `round` with ever later failures, until one is so late that it never comes. */
static void sweep(bool (*round)(unsigned int number), unsigned int least_rounds)
{
    ck_assert_int_eq(daemon_add_device(0), 0);
    struct usage *usage = usage_get(getuid());
    struct holdings before = holdings();
    unsigned int number = 0;

    for (bool failed = true; failed; number++) {
        script.commands = 0;
        failed = round(number);
        script.before = NULL;
        script.after = NULL;
        daemon_allocations_left = -1;
        peer_disconnect(&peer);
        run_until(!service_clients() && task_count() == 1 &&
                  daemon_device()->state == DEVICE_RUNNING);
        struct holdings after = holdings();

        ck_assert_mem_eq(&after, &before, sizeof(before));
        expect_an_empty_account(usage);
    }
    ck_assert_uint_gt(number, least_rounds);
    usage_put(usage);
}

static unsigned int session(void)
{
    if (peer_open(&peer))
        return 1;
    unsigned int failures = peer_use_everything(&peer);

    return failures + (peer_call(&peer, "context.close", " ") < 0);
}

static uint32_t refuse_the_victim(UNUSED const union message *request)
{
    return script.commands == victim ? EXT_STATUS_EXHAUSTED : 0;
}

static bool refuse_a_command(unsigned int number)
{
    unsigned int resets = script.resets;

    victim = number + 1;
    script.before = refuse_the_victim;
    bool noticed = session() || script.resets > resets;

    ck_assert_int_eq(noticed, script.commands >= victim);
    return noticed;
}

TEST_EACH(each_command_of_a_program_may_be_refused, functions)
{
    choose_function(_i);
    sweep(refuse_a_command, 20);
}

static void lose_the_victims_reply(UNUSED const union message *request, struct reply *reply)
{
    reply->withheld = script.commands == victim;
}

static bool lose_a_reply(unsigned int number)
{
    unsigned int resets = script.resets;

    victim = number + 1;
    script.after = lose_the_victims_reply;
    daemon_device()->gdma.timeout_ms = 1;
    session();
    ck_assert_uint_eq(script.resets, resets + (script.commands >= victim));
    return script.commands >= victim;
}

TEST(each_command_of_a_program_may_go_unanswered)
{
    script.extended = true;
    sweep(lose_a_reply, 20);
}

static void leave_at_the_victim(UNUSED const union message *request, UNUSED struct reply *reply)
{
    if (script.commands == victim)
        shutdown(peer.socket, SHUT_RDWR);
}

static bool leave_during_a_command(unsigned int number)
{
    victim = number + 1;
    script.after = leave_at_the_victim;
    session();
    ck_assert_uint_eq(script.resets, 0);
    return script.commands >= victim;
}

TEST_EACH(a_program_may_die_during_each_command, functions)
{
    choose_function(_i);
    sweep(leave_during_a_command, 20);
}

static bool fail_an_allocation(unsigned int number)
{
    daemon_allocations_left = number;
    session();
    return daemon_allocations_left < 0;
}

TEST_EACH(each_allocation_for_a_program_may_fail, functions)
{
    choose_function(_i);
    sweep(fail_an_allocation, 100);
}

/* Each member takes two allocations or more, so that all of these fail within the parse. */
TEST(a_request_that_cannot_be_parsed_for_want_of_memory_fails_alone)
{
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
    int64_t pd = peer_call(&peer, "pd.create", " ");

    for (long number = 0; number < 20; number++) {
        daemon_allocations_left = number;
        ck_assert_int_eq(
            peer_call(&peer, "pd.destroy",
                      "'pd':%d,'fourteen_bytes':123456789012345,'a':1,'b':2,'c':3,'d':4", (int)pd),
            -ENOMEM);
    }
    ck_assert_int_eq(peer_call(&peer, "pd.destroy", "'pd':%d", (int)pd), 0);
    peer_disconnect(&peer);
}

static void expect_nothing_left(void)
{
    run_until(!task_count());
    ck_assert_ptr_null(daemon_device());
    ck_assert_uint_eq(script.objects + script.mappings, 0);
}

TEST(each_command_of_bring_up_and_teardown_may_be_refused)
{
    script.extended = true;
    script.before = refuse_the_victim;
    do {
        victim++;
        script.commands = 0;
        if (!daemon_add_device(0)) {
            ck_assert_uint_lt(script.commands, victim);
            device_delete(daemon_device(), NULL, NULL);
        }
        expect_nothing_left();
    } while (script.commands >= victim);
    ck_assert_uint_gt(victim, 25);
}

TEST(each_allocation_of_bring_up_may_fail)
{
    long number = 0;

    do {
        daemon_allocations_left = number++;
        if (!daemon_add_device(0))
            device_delete(daemon_device(), NULL, NULL);
        expect_nothing_left();
    } while (daemon_allocations_left < 0);
    daemon_allocations_left = -1;
    ck_assert_int_gt(number, 5);
}
