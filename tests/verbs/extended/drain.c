/* The send-queue-drained state, and the event of a connection's first packet. */
#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

static void drain(void)
{
    path.qp_state = IBV_QPS_SQD;
    path.en_sqd_async_notify = 1;
    assert_done(ibv_modify_qp(here.qp, &path, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
}

static void resume(void)
{
    path.qp_state = IBV_QPS_RTS;
    assert_done(ibv_modify_qp(here.qp, &path, IBV_QP_STATE));
}

static struct ibv_qp_attr query(void)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr;

    assert_done(ibv_query_qp(here.qp, &attr, IBV_QP_STATE | IBV_QP_RETRY_CNT, &init));
    return attr;
}

TEST(a_drained_queue_holds_new_requests_until_it_is_resumed)
{
    drain();
    ck_assert_ptr_eq(expect_event(here.context, IBV_EVENT_SQ_DRAINED).element.qp, here.qp);
    post(work(IBV_WR_RDMA_WRITE, 1, 100));
    let_device_run();
    expect_empty(here.send_cq);
    assert_delivered(0);
    resume();
    expect_sent(1);
    assert_delivered(100);
}

TEST(draining_waits_for_the_request_under_way)
{
    post(work(IBV_WR_SEND, 1, 100));
    let_device_run();
    drain();
    let_device_run();
    ck_assert(query().qp_state == IBV_QPS_SQD && query().sq_draining);
    ck_assert(!is_readable(here.context->async_fd, 0));
    receive(1, 100);
    expect_event(here.context, IBV_EVENT_SQ_DRAINED);
    expect_sent(1);
    ck_assert(!query().sq_draining);
}

TEST(a_drained_queue_pair_still_receives)
{
    move(there.qp, IBV_QPS_SQD);
    assert_connection_works();
    ck_assert(!is_readable(there.context->async_fd, 0));
}

TEST(retry_counts_can_be_changed_only_while_drained)
{
    path.retry_cnt = 3;
    ck_assert_int_eq(ibv_modify_qp(here.qp, &path, IBV_QP_RETRY_CNT), EINVAL);
    drain();
    expect_event(here.context, IBV_EVENT_SQ_DRAINED);
    assert_done(ibv_modify_qp(here.qp, &path, IBV_QP_STATE | IBV_QP_RETRY_CNT));
    ck_assert_int_eq(try_move(here.qp, IBV_QPS_RTR), EINVAL);
    resume();
    ck_assert_int_eq(query().retry_cnt, 3);
    assert_connection_works();
}

TEST(requests_held_by_a_drain_are_flushed_by_an_error)
{
    move(here.qp, IBV_QPS_SQD);
    post(work(IBV_WR_RDMA_WRITE, 1, 100));
    move(here.qp, IBV_QPS_ERR);
    expect(here.send_cq, 1, IBV_WC_WR_FLUSH_ERR);
}

TEST(the_first_packet_in_rtr_raises_communication_established)
{
    here.qp = add_qp(&here, IBV_QPT_RC);
    there.qp = add_qp(&there, IBV_QPT_RC);
    raise_to(there.qp, IBV_QPS_RTR, here.qp->qp_num);
    raise_to(here.qp, IBV_QPS_RTS, there.qp->qp_num);
    assert_connection_works();
    assert_connection_works();
    ck_assert_ptr_eq(expect_event(there.context, IBV_EVENT_COMM_EST).element.qp, there.qp);
    let_device_run();
    ck_assert(!is_readable(there.context->async_fd, 0));
}
