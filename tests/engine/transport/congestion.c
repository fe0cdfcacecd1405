/* How the send window and the rate share a link, in simulated time. */
#include "engine/transport/turn.h"
#include "simulator/world.h"

enum {
    MTU = 256,
    MESSAGE_PACKETS = 256,
    MESSAGES = 16,
};

static void plan_transfers(struct end *end, enum roce_operation operation, unsigned messages)
{
    while (messages--)
        world_plan(end,
                   (struct roce_request){.operation = operation, .length = MESSAGE_PACKETS * MTU});
}

static uint64_t finished_at(const struct end *end)
{
    ck_assert_int_eq(end->status, ROCE_SUCCESS);
    ck_assert_uint_eq(end->completed, end->planned);
    return end->jobs[end->planned - 1].completed_at;
}

/* The part of its time, in percent, that the link into host 0 carried packets that were used. */
static unsigned useful_percent(void)
{
    uint64_t packets = 0, last = 1;

    for (const struct end *end = world.ends; end < world.ends + world.end_count; end++) {
        packets += (uint64_t)end->planned * MESSAGE_PACKETS;
        last = MAX(last, end->planned ? finished_at(end) : 0);
    }
    return 100 * packets * world.network.packet_time / last;
}

static void narrow_link(unsigned hosts)
{
    world_reset(1, hosts);
    world.network.packet_time = 3 * NS_PER_US;
    world.network.queue_length = 128;
}

static const unsigned sender_counts[] = {1, 4, 16};

TEST_EACH(many_writers_into_one_link_do_not_collapse, sender_counts)
{
    narrow_link(sender_counts[_i] + 1);
    for (unsigned host = 1; host <= sender_counts[_i]; host++)
        plan_transfers(world_connect(host, ROCE_RC, MTU, 0), ROCE_WRITE, MESSAGES);
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_uint_ge(useful_percent(), 70);
}

TEST_EACH(many_reads_into_one_link_do_not_collapse, sender_counts)
{
    narrow_link(sender_counts[_i] + 1);
    for (unsigned host = 1; host <= sender_counts[_i]; host++)
        plan_transfers(world_connect(host, ROCE_RC, MTU, 0)->peer, ROCE_READ, MESSAGES);
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_uint_ge(useful_percent(), 70);
}

TEST_EACH(reads_on_many_queue_pairs_do_not_collapse, sender_counts)
{
    narrow_link(2);
    for (unsigned i = 0; i < 4 * sender_counts[_i]; i++)
        plan_transfers(world_connect(1, ROCE_RC, MTU, 0)->peer, ROCE_READ, MESSAGES / 4);
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_uint_ge(useful_percent(), 70);
}

TEST(queue_pairs_to_one_peer_get_equal_shares)
{
    uint64_t first = UINT64_MAX, last = 0;

    narrow_link(2);
    for (unsigned i = 0; i < MOST_ENDS / 2; i++)
        plan_transfers(world_connect(1, ROCE_RC, MTU, 0), ROCE_WRITE, MESSAGES);
    ck_assert(world_run(60 * NS_PER_S));
    for (unsigned i = 0; i < world.end_count; i += 2) {
        first = MIN(first, finished_at(&world.ends[i]));
        last = MAX(last, finished_at(&world.ends[i]));
    }
    ck_assert_uint_ge(100 * first / last, 90);
    ck_assert_uint_ge(useful_percent(), 70);
}

TEST(a_small_message_does_not_wait_for_another_queue_pairs_large_ones)
{
    narrow_link(2);
    struct end *bulk = world_connect(1, ROCE_RC, MTU, 0);
    struct end *small = world_connect(1, ROCE_RC, MTU, 0);

    plan_transfers(bulk, ROCE_WRITE, MOST_JOBS);
    world_plan(small, (struct roce_request){.operation = ROCE_SEND})->post_at = 10 * NS_PER_MS;
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_uint_lt(finished_at(small), 11 * NS_PER_MS);
    ck_assert_uint_gt(finished_at(bulk), 40 * NS_PER_MS);
}

TEST(a_queue_pair_whose_peer_is_gone_holds_up_no_other)
{
    narrow_link(2);
    struct end *orphan = world_connect(1, ROCE_RC, MTU, 0);
    struct end *healthy = world_connect(1, ROCE_RC, MTU, 0);

    roce_qp_stop(&orphan->peer->qp);
    plan_transfers(orphan, ROCE_WRITE, MESSAGES);
    plan_transfers(healthy, ROCE_WRITE, MESSAGES);
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_int_eq(orphan->status, ROCE_RETRIES_EXCEEDED);
    ck_assert_uint_lt(finished_at(healthy), 30 * NS_PER_MS);
}

enum {
    SENDERS = 8,
    LONG_MESSAGE_PACKETS = 4096
};

static void plan_endless(struct end *end, enum roce_operation operation)
{
    while (end->planned < MOST_JOBS)
        world_plan(end, (struct roce_request){.operation = operation,
                                              .length = LONG_MESSAGE_PACKETS * end->qp.mtu});
}

static uint64_t packets_through(const struct end *end)
{
    return end->qp.requester.unacked - roce_psn_origin(end->first_psn);
}

struct outcome {
    unsigned useful, least, most; /* in percent: of the link, and of an equal share */
    unsigned retries;
};

/* Runs for `duration` to settle, and then measures for as long. */
static struct outcome measure(uint64_t duration)
{
    uint64_t before[MOST_ENDS] = {0}, total = 0, least = UINT64_MAX, most = 0, senders = 0;
    unsigned retries = 0;

    world_run(duration);
    for (unsigned i = 0; i < world.end_count; i++) {
        before[i] = packets_through(&world.ends[i]);
        retries -= world.ends[i].events[ROCE_EVENT_RETRY];
    }
    world_run(duration);
    for (unsigned i = 0; i < world.end_count; i++) {
        uint64_t packets = packets_through(&world.ends[i]) - before[i];

        if (!world.ends[i].planned)
            continue;
        ck_assert_uint_lt(world.ends[i].completed, MOST_JOBS);
        senders++, total += packets;
        least = MIN(least, packets), most = MAX(most, packets);
        retries += world.ends[i].events[ROCE_EVENT_RETRY];
    }
    ck_assert_uint_gt(total, 0);
    return (struct outcome){100 * total * world.network.packet_time / duration,
                            100 * least * senders / total, 100 * most * senders / total, retries};
}

static struct outcome share_link(enum roce_operation operation)
{
    for (unsigned host = 1; host <= SENDERS; host++) {
        struct end *end = world_connect(host, ROCE_RC, 1024, 0);

        plan_endless(operation == ROCE_READ ? end->peer : end, operation);
    }
    return measure(1500 * NS_PER_MS);
}

static void assert_full_and_fair(struct outcome outcome, unsigned useful)
{
    ck_assert_uint_ge(outcome.useful, useful);
    ck_assert_uint_ge(outcome.least, 75);
    ck_assert_uint_le(outcome.most, 125);
}

static const unsigned queue_lengths[] = {128, 256, 512};

TEST_EACH(eight_writers_fill_a_link_in_equal_shares, queue_lengths)
{
    narrow_link(SENDERS + 1);
    world.network.queue_length = queue_lengths[_i];
    assert_full_and_fair(share_link(ROCE_WRITE), 90);
}

static const enum roce_operation carriers[] = {ROCE_WRITE, ROCE_READ};

TEST_EACH(marks_slow_the_senders_before_anything_is_lost, carriers)
{
    narrow_link(SENDERS + 1);
    world.network.queue_length = 1024;
    world.network.mark_length = 128;
    struct outcome outcome = share_link(carriers[_i]);

    assert_full_and_fair(outcome, carriers[_i] == ROCE_READ ? 85 : 90);
    ck_assert_uint_eq(outcome.retries, 0);
    for (const struct end *end = world.ends; end < world.ends + world.end_count; end += 2) {
        ck_assert_uint_gt(end->events[ROCE_EVENT_CNP_RECEIVED], 0);
        ck_assert_uint_ge(end->peer->events[ROCE_EVENT_CNP_SENT],
                          end->events[ROCE_EVENT_CNP_RECEIVED]);
    }
}

TEST(ecn_is_not_claimed_for_long_to_a_peer_that_tells_of_no_marks)
{
    narrow_link(SENDERS + 1);
    world.network.mark_length = 32;
    world.network.ignores_marks = true;
    assert_full_and_fair(share_link(ROCE_WRITE), 90);
    for (struct end *end = world.ends; end < world.ends + world.end_count; end += 2)
        ck_assert_int_eq(roce_path_ecn(&end->qp), ROCE_ECN_NONE);
}

TEST(the_rate_comes_back_once_the_marks_stop)
{
    narrow_link(2);
    world.network.mark_length = 1;
    plan_endless(world_connect(1, ROCE_RC, 1024, 0), ROCE_WRITE);
    world_run(100 * NS_PER_MS);
    ck_assert_uint_gt(world.ends[0].path->rate.current, 0);
    world.network.mark_length = world.network.queue_length = 0;
    ck_assert_uint_ge(measure(100 * NS_PER_MS).useful, 95);
    ck_assert_uint_eq(world.ends[0].path->rate.current, 0);
}

static const struct {
    unsigned round_trip_ms;
    enum roce_operation operation;
    unsigned useful;
} long_paths[] = {{1, ROCE_WRITE, 95}, {10, ROCE_WRITE, 95}, {10, ROCE_READ, 75}};

TEST_EACH(one_queue_pair_fills_a_long_path, long_paths)
{
    narrow_link(2);
    world.network.packet_time = 8 * NS_PER_US;
    world.network.latency = long_paths[_i].round_trip_ms * NS_PER_MS / 2;
    world.network.queue_length = 1024;
    struct end *end = world_connect(1, ROCE_RC, 1024, 0);

    plan_endless(long_paths[_i].operation == ROCE_READ ? end->peer : end, long_paths[_i].operation);
    ck_assert_uint_ge(measure(NS_PER_S).useful, long_paths[_i].useful);
}
