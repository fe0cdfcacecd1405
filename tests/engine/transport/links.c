/* What a queue pair does on the link that loses nothing, and as it changes links. */
#include "script.h"

#define ACK_TIMEOUT (4096ULL << 14)

static struct end *connect_by_ring(uint32_t psn)
{
    world_reset(1, 2);
    struct end *end = world_connect(1, ROCE_RC, MTU, psn);

    end->wants_ring = end->peer->wants_ring = true;
    return end;
}

static struct job *plan(struct end *end, enum roce_operation operation, uint32_t length)
{
    return world_plan(end, (struct roce_request){.operation = operation, .length = length});
}

static void expect_all_done_at_the_first_try(const struct end *end)
{
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_uint_eq(end->completed, end->planned);
    ck_assert_uint_eq(end->events[ROCE_EVENT_RETRY], 0);
}

TEST_EACH(messages_longer_than_the_ring_go_in_whole_segments, first_psns)
{
    struct end *end = connect_by_ring(first_psns[_i]);

    plan(end, ROCE_WRITE, 20 * ROCE_SEGMENT_BYTES);
    plan(end, ROCE_READ, 20 * ROCE_SEGMENT_BYTES);
    expect_all_done_at_the_first_try(end);
    ck_assert_uint_eq(world.long_segments, 40);
    ck_assert_uint_gt(world.refusals, 0);
    ck_assert_uint_eq(world.sent, 0);
}

TEST(a_peer_that_reads_nothing_for_many_timeouts_is_waited_for)
{
    struct end *end = connect_by_ring(0);

    end->qp.limits.retries = 0;
    end->peer->read_at = 100 * ACK_TIMEOUT;
    struct job *job = plan(end, ROCE_SEND, 8);

    expect_all_done_at_the_first_try(end);
    ck_assert_uint_gt(job->completed_at, 100 * ACK_TIMEOUT);
}

TEST_WITH(a_peer_that_reads_and_owes_nothing_uses_up_the_retries, 8, TEST_DEFAULT_SECONDS)
{
    struct end *end = connect_by_ring(0);

    end->qp.limits.retries = _i;
    roce_qp_stop(&end->peer->qp);
    plan(end, ROCE_SEND, 8);
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_int_eq(end->status, ROCE_RETRIES_EXCEEDED);
    ck_assert_uint_eq(end->jobs->completed_at / ACK_TIMEOUT, _i + 1);
}

TEST(word_that_nothing_is_owed_is_void_once_there_has_been_progress)
{
    struct end *end = connect_by_ring(0);
    uint32_t epoch = end->qp.requester.epoch;

    plan(end, ROCE_SEND, 8);
    ck_assert(world_run(NS_PER_S));
    plan(end, ROCE_SEND, 8);
    world_run(0);
    roce_qp_time_out(&end->qp, epoch);
    expect_all_done_at_the_first_try(end);
}

TEST(a_posted_receive_ends_an_rnr_wait_only_where_retries_are_not_counted)
{
    for (uint8_t retries = 6; retries <= 7; retries++) {
        struct end *end = connect_by_ring(0);

        end->qp.limits.rnr_retries = retries;
        end->peer->qp.limits.rnr_timer = 0; /* 655 ms */
        plan(end, ROCE_SEND, 8)->receive_delay = NS_PER_MS;
        ck_assert(world_run(60 * NS_PER_S));
        ck_assert_uint_eq(end->completed, 1);
        ck_assert_int_eq(end->jobs->completed_at < 2 * NS_PER_MS, retries == 7);
    }
}

TEST(a_write_that_waits_for_a_receive_keeps_all_but_its_last_packet)
{
    struct end *end = connect_by_ring(0);
    struct job *job = plan(end, ROCE_WRITE, 4 * MTU);

    job->request.flags = ROCE_IMMEDIATE;
    job->receive_delay = 10 * NS_PER_MS;
    world_run(NS_PER_MS);
    ck_assert_uint_eq(job->placed, 3 * MTU);
    ck_assert(world_run(NS_PER_S));
    ck_assert_uint_eq(end->completed, 1);
}

TEST(a_segment_cut_for_another_mtu_is_refused_as_its_packets_would_be)
{
    struct end *end = connect_by_ring(0);

    end->peer->qp.mtu = 2 * MTU;
    plan(end, ROCE_SEND, 4 * MTU);
    ck_assert(world_run(NS_PER_S));
    ck_assert_int_eq(end->status, ROCE_REMOTE_INVALID_REQUEST);
    ck_assert_int_eq(end->peer->violation, ROCE_BAD_LENGTH);
}

static const enum roce_operation long_operations[] = {ROCE_SEND, ROCE_WRITE, ROCE_READ};

TEST_EACH(a_message_begun_on_a_ring_ends_in_packets, long_operations)
{
    struct end *end = connect_by_ring(0);
    struct job *job = plan(end, long_operations[_i], 20 * ROCE_SEGMENT_BYTES);

    world_run(100 * NS_PER_US);
    ck_assert(job->placed > 0 && job->placed < job->request.length);
    end->wants_ring = end->peer->wants_ring = false;
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_uint_eq(end->completed, 1);
    ck_assert_uint_gt(world.sent, 0);
    ck_assert_uint_eq(end->path->in_flight, 0);
}
