/* How a connection fails, what is flushed, and how it is used again. */
#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

static const size_t receive_lengths[] = {0, 10, 1024, 2500};

TEST_EACH(a_send_longer_than_its_receive_fails_both_sides, receive_lengths)
{
    size_t room = receive_lengths[_i];

    connect_ends(IBV_QPT_RC);
    receive(1, room);
    receive(2, PAGE);
    perform(work(IBV_WR_SEND, 1, room + 1), IBV_WC_REM_INV_REQ_ERR);
    ck_assert_uint_eq(expect(there.recv_cq, 1, IBV_WC_LOC_LEN_ERR).qp_num, there.qp->qp_num);
    expect(there.recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
    ck_assert(is_zero(there.memory + room, PAGE));
}

static const int rnr_retries[] = {0, 3};

TEST_EACH(a_send_gives_up_on_a_receiver_that_is_never_ready, rnr_retries)
{
    path.rnr_retry = rnr_retries[_i];
    connect_ends(IBV_QPT_RC);
    perform(work(IBV_WR_SEND, 1, 8), IBV_WC_RNR_RETRY_EXC_ERR);
    ck_assert_int_eq(state_of(here.qp), IBV_QPS_ERR);
    ck_assert_int_eq(state_of(there.qp), IBV_QPS_RTS);
}

enum absence {
    DESTROYED,
    IN_RESET,
    IN_ERROR
};
static const enum absence absences[] = {DESTROYED, IN_RESET, IN_ERROR};

TEST_EACH(a_request_gives_up_on_a_peer_that_does_not_answer, absences)
{
    path.timeout = 8;
    path.retry_cnt = 2;
    connect_ends(IBV_QPT_RC);
    if (absences[_i] == DESTROYED)
        assert_done(destroy(there.qp));
    else
        move(there.qp, absences[_i] == IN_RESET ? IBV_QPS_RESET : IBV_QPS_ERR);
    post(work(IBV_WR_RDMA_WRITE, 1, PAGE));
    post(work(IBV_WR_RDMA_WRITE, 2, PAGE));
    expect(here.send_cq, 1, IBV_WC_RETRY_EXC_ERR);
    expect(here.send_cq, 2, IBV_WC_WR_FLUSH_ERR);
    assert_delivered(0);
}

TEST(a_request_with_the_wrong_sequence_number_is_not_executed)
{
    path.timeout = 8;
    path.retry_cnt = 2;
    path.rq_psn = 100;
    path.sq_psn = 200;
    connect_ends(IBV_QPT_RC);
    perform(work(IBV_WR_RDMA_WRITE, 1, 8), IBV_WC_RETRY_EXC_ERR);
    assert_delivered(0);
}

static const enum ibv_wr_opcode pushes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE};
static const enum ibv_mtu other_mtus[] = {IBV_MTU_256, IBV_MTU_4096};

/* Only the responder has the changed `path`. */
static void connect_unlike(struct ibv_qp_attr requesters)
{
    here.qp = add_qp(&here, IBV_QPT_RC);
    there.qp = add_qp(&there, IBV_QPT_RC);
    raise_to(there.qp, IBV_QPS_RTS, here.qp->qp_num);
    path = requesters;
    raise_to(here.qp, IBV_QPS_RTS, there.qp->qp_num);
}

TEST_WITH(ends_that_disagree_on_the_mtu_pass_only_what_fits_one_packet, 4, TEST_DEFAULT_SECONDS)
{
    struct ibv_qp_attr usual = path;

    path.path_mtu = other_mtus[_i / 2];
    connect_unlike(usual);
    receive(1, PAGE);
    receive(2, PAGE);
    succeed(work(pushes[_i % 2], 1, 256));
    perform(work(pushes[_i % 2], 2, PAGE), IBV_WC_REM_INV_REQ_ERR);
    wait_for(state_of(there.qp) == IBV_QPS_ERR);
    assert_delivered(256);
}

TEST_EACH(a_read_fails_between_ends_that_disagree_on_the_mtu, other_mtus)
{
    struct ibv_qp_attr usual = path;

    path.path_mtu = other_mtus[_i];
    connect_unlike(usual);
    succeed(work(IBV_WR_RDMA_READ, 1, 256));
    perform(work(IBV_WR_RDMA_READ, 2, PAGE), IBV_WC_LOC_LEN_ERR);
}

TEST(a_responder_with_no_read_resources_takes_writes_and_refuses_reads)
{
    struct ibv_qp_attr usual = path;

    path.max_dest_rd_atomic = 0;
    connect_unlike(usual);
    succeed(work(IBV_WR_RDMA_WRITE, 1, 8));
    perform(work(IBV_WR_RDMA_READ, 2, PAGE), IBV_WC_REM_INV_REQ_ERR);
    wait_for(state_of(there.qp) == IBV_QPS_ERR);
    ck_assert(!is_zero(here.memory + 8, PAGE - 8));
}

TEST(moving_to_error_flushes_both_queues_in_order_and_once)
{
    connect_ends(IBV_QPT_RC);
    for (int id = 0; id < 10; id++) {
        struct work request = work(id % 3 == 2 ? IBV_WR_RDMA_READ : IBV_WR_SEND, id, 8);

        request.wr.send_flags = id % 2 ? IBV_SEND_SIGNALED : 0;
        post(request);
        assert_done(try_receive(here.qp, 100 + id, segment(&here, 0, 8)));
    }
    move(here.qp, IBV_QPS_ERR);
    move(here.qp, IBV_QPS_ERR);
    for (int id = 0; id < 10; id++) {
        ck_assert_uint_eq(expect(here.send_cq, id, IBV_WC_WR_FLUSH_ERR).qp_num, here.qp->qp_num);
        expect(here.recv_cq, 100 + id, IBV_WC_WR_FLUSH_ERR);
    }
    let_device_run();
    expect_empty(here.send_cq);
    expect_empty(here.recv_cq);
}

TEST(completions_from_before_an_error_stay_successes)
{
    connect_ends(IBV_QPT_RC);
    receive(1, 8);
    receive(2, 8);
    post(work(IBV_WR_SEND, 1, 8));
    post(keyed_work(IBV_WR_RDMA_WRITE, 0, 0, 8));
    wait_for(state_of(there.qp) == IBV_QPS_ERR);
    expect_sent(1);
    expect(here.send_cq, 0, IBV_WC_REM_ACCESS_ERR);
    expect_received(1);
    ck_assert_int_ne(next_completion(there.recv_cq).status, IBV_WC_SUCCESS);
}

TEST(requests_posted_after_an_error_are_flushed)
{
    connect_ends(IBV_QPT_RC);
    move(here.qp, IBV_QPS_ERR);
    for (int id = 0; id < 3 * QUEUE_DEPTH; id++) {
        perform(work(IBV_WR_RDMA_WRITE, id, 8), IBV_WC_WR_FLUSH_ERR);
        assert_done(try_receive(here.qp, id, segment(&here, 0, 8)));
        expect(here.recv_cq, id, IBV_WC_WR_FLUSH_ERR);
    }
    assert_delivered(0);
}

TEST(a_failed_send_flushes_the_same_queue_pairs_receives)
{
    connect_ends(IBV_QPT_RC);
    assert_done(try_receive(here.qp, 9, segment(&here, 0, 8)));
    perform(keyed_work(IBV_WR_RDMA_READ, 0, 0, 8), IBV_WC_REM_ACCESS_ERR);
    expect(here.recv_cq, 9, IBV_WC_WR_FLUSH_ERR);
}

TEST(receives_of_a_queue_pair_that_never_connected_are_flushed)
{
    there.qp = add_qp(&there, IBV_QPT_RC);
    move(there.qp, IBV_QPS_INIT);
    receive(1, 8);
    move(there.qp, IBV_QPS_ERR);
    expect(there.recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
}

TEST(a_failed_connection_leaves_its_neighbour_working)
{
    struct ibv_qp *doomed = add_qp(&here, IBV_QPT_RC);

    connect_qps(doomed, add_qp(&there, IBV_QPT_RC));
    connect_ends(IBV_QPT_RC);
    assert_done(try_post(doomed, keyed_work(IBV_WR_RDMA_WRITE, 0, 0, 8)));
    expect(here.send_cq, 0, IBV_WC_REM_ACCESS_ERR);
    assert_connection_works();
}

TEST(a_failed_queue_pair_works_again_after_a_reset)
{
    for (int round = 0; round < 3; round++) {
        path.rq_psn = path.sq_psn = rng_below(&rng, 1 << 24);
        connect_ends(IBV_QPT_RC);
        assert_connection_works();
        succeed(work(IBV_WR_RDMA_READ, 1, 100));
        perform(keyed_work(IBV_WR_RDMA_WRITE, 0, 0, 8), IBV_WC_REM_ACCESS_ERR);
        move(here.qp, IBV_QPS_RESET);
        move(there.qp, IBV_QPS_RESET);
    }
}

TEST(a_reset_discards_requests_without_completing_them)
{
    connect_ends(IBV_QPT_RC);
    post(work(IBV_WR_SEND, 1, 8));
    assert_done(try_receive(here.qp, 2, segment(&here, 0, 8)));
    move(here.qp, IBV_QPS_RESET);
    move(there.qp, IBV_QPS_RESET);
    path.rq_psn = path.sq_psn = 5000;
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
    expect_empty(here.recv_cq);
}

TEST(old_completions_are_not_taken_for_new_requests_after_a_reset)
{
    connect_ends(IBV_QPT_RC);
    receive(1, 8);
    succeed(work(IBV_WR_SEND, 1, 8));
    move(here.qp, IBV_QPS_RESET);
    move(there.qp, IBV_QPS_RESET);
    connect_ends(IBV_QPT_RC);
    receive(2, 8);
    let_device_run();

    /* The old one may stay in the CQ or be removed from it. */
    struct ibv_wc wc;

    if (ibv_poll_cq(there.recv_cq, 1, &wc))
        ck_assert_uint_eq(wc.wr_id, 1);
    expect_empty(there.recv_cq);
    succeed(work(IBV_WR_SEND, 2, 8));
    expect_received(2);
}
