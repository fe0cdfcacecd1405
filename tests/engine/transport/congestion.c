/* How the send window shares a link, in simulated time. */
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
