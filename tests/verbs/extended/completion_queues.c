/* What extended CQs add: ibv_start_poll, timestamps, solicited events, resizing and overrun. */
#include <endian.h>

#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

static struct ibv_poll_cq_attr poll_attr;

static struct ibv_cq_ex *connect_polled(uint64_t fields)
{
    struct ibv_cq_init_attr_ex init = {.cqe = 16, .wc_flags = fields};
    struct ibv_cq_ex *cq = own(OBJECT_CQ, ibv_create_cq_ex(there.context, &init));

    there.recv_cq = ibv_cq_ex_to_cq(cq);
    connect_ends(IBV_QPT_RC);
    return cq;
}

static void deliver(uint64_t id, unsigned flags)
{
    struct work request = work(IBV_WR_SEND_WITH_IMM, id, 10 + id);

    request.wr.send_flags |= flags;
    receive(id, PAGE);
    succeed(request);
}

TEST(the_polling_calls_read_each_field_of_each_completion)
{
    struct ibv_cq_ex *cq = connect_polled(IBV_WC_STANDARD_FLAGS);

    ck_assert_int_eq(ibv_start_poll(cq, &poll_attr), ENOENT);
    for (int id = 0; id < 3; id++)
        deliver(id, 0);
    wait_for(ibv_start_poll(cq, &poll_attr) == 0);
    for (uint64_t id = 0; id < 3; id++) {
        ck_assert(cq->wr_id == id && cq->status == IBV_WC_SUCCESS);
        ck_assert_int_eq(ibv_wc_read_opcode(cq), IBV_WC_RECV);
        ck_assert_uint_eq(ibv_wc_read_byte_len(cq), 10 + id);
        ck_assert_uint_eq(ibv_wc_read_qp_num(cq), there.qp->qp_num);
        ck_assert_uint_eq(be32toh(ibv_wc_read_imm_data(cq)), IMMEDIATE);
        ck_assert(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM);
        ck_assert_int_eq(ibv_next_poll(cq), id < 2 ? 0 : ENOENT);
    }
    ibv_end_poll(cq);

    receive(9, 8);
    move(there.qp, IBV_QPS_ERR);
    wait_for(ibv_start_poll(cq, &poll_attr) == 0);
    ck_assert(cq->wr_id == 9 && cq->status == IBV_WC_WR_FLUSH_ERR);
    ibv_end_poll(cq);
}

TEST(a_poll_that_ends_early_leaves_the_rest)
{
    struct ibv_cq_ex *cq = connect_polled(0);

    deliver(1, 0);
    deliver(2, 0);
    wait_for(ibv_start_poll(cq, &poll_attr) == 0);
    ibv_end_poll(cq);
    expect_received(2);
}

static uint64_t device_clock(void)
{
    struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};

    assert_done(ibv_query_rt_values_ex(there.context, &values));
    return values.raw_clock.tv_sec * 1000000000ULL + values.raw_clock.tv_nsec;
}

TEST(a_timestamp_is_the_time_of_the_completion_and_not_of_the_poll)
{
    struct ibv_cq_ex *cq = connect_polled(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
    uint64_t before = device_clock();

    deliver(1, 0);
    let_device_run();

    uint64_t after = device_clock();

    assert_done(ibv_start_poll(cq, &poll_attr));
    ck_assert_uint_ge(ibv_wc_read_completion_ts(cq), before);
    ck_assert_uint_le(ibv_wc_read_completion_ts(cq), after);
    ibv_end_poll(cq);
}

TEST(fields_that_the_device_lacks_are_refused_at_creation)
{
    struct ibv_cq_init_attr_ex init = {.cqe = 1, .wc_flags = IBV_WC_EX_WITH_TM_INFO};

    assert_refused(ibv_create_cq_ex(there.context, &init), EOPNOTSUPP);
}

TEST(a_solicited_arm_waits_for_a_solicited_message_or_an_error)
{
    connect_ends(IBV_QPT_RC);
    assert_done(ibv_req_notify_cq(there.recv_cq, 1));
    deliver(1, 0);
    let_device_run();
    ck_assert(!is_readable(there.channel->fd, 0));
    deliver(2, IBV_SEND_SOLICITED);
    expect_notice(there.recv_cq);

    assert_done(ibv_req_notify_cq(there.recv_cq, 1));
    receive(3, 8);
    move(there.qp, IBV_QPS_ERR);
    expect_notice(there.recv_cq);
}

TEST_WITH(arming_for_any_completion_wins_over_a_solicited_arm, 2, TEST_DEFAULT_SECONDS)
{
    connect_ends(IBV_QPT_RC);
    assert_done(ibv_req_notify_cq(there.recv_cq, _i));
    assert_done(ibv_req_notify_cq(there.recv_cq, !_i));
    deliver(1, 0);
    expect_notice(there.recv_cq);
}

TEST(a_resized_cq_keeps_its_completions_and_its_arming)
{
    uint64_t sent = 0, polled = 0;

    there.recv_cq = make_cq(there.context, 20, there.channel);
    connect_ends(IBV_QPT_RC);
    for (int round = 0; round < 30; round++) {
        int size = (int)rng_between(&rng, 20, 2000);

        while (sent - polled < 19)
            deliver(sent++, 0);
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        assert_done(ibv_resize_cq(there.recv_cq, size));
        ck_assert_int_ge(there.recv_cq->cqe, size);
        deliver(sent++, 0);
        expect_notice(there.recv_cq);
        for (uint64_t count = rng_between(&rng, 1, 20); count; count--, polled++)
            ck_assert_uint_eq(expect_received(polled).byte_len, 10 + polled);
    }
}

TEST(a_cq_is_resized_while_completions_arrive)
{
    connect_ends(IBV_QPT_RC);
    for (int round = 0; round < 10; round++) {
        for (int id = 0; id < QUEUE_DEPTH; id++)
            post(work(IBV_WR_RDMA_WRITE, id, MEMORY_SIZE));
        assert_done(ibv_resize_cq(here.send_cq, round % 2 ? QUEUE_DEPTH : 5000));
        for (int id = 0; id < QUEUE_DEPTH; id++)
            expect_sent(id);
    }
    expect_empty(here.send_cq);
}

TEST(a_cq_cannot_be_resized_below_what_it_holds_or_past_the_limit)
{
    connect_ends(IBV_QPT_RC);
    for (int id = 0; id < 10; id++)
        deliver(id, 0);
    ck_assert_int_eq(ibv_resize_cq(there.recv_cq, 9), EINVAL);
    ck_assert_int_eq(ibv_resize_cq(there.recv_cq, 0), EINVAL);
    ck_assert_int_eq(ibv_resize_cq(there.recv_cq, limits.max_cqe + 1), EINVAL);
    for (int id = 0; id < 10; id++)
        expect_received(id);
}

TEST(an_overrun_is_an_event_and_fails_the_queue_pair)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    struct ibv_cq *cq = shape.send_cq = make_cq(here.context, 4, NULL);

    /* A CQ may hold more than it says. */
    shape.cap.max_send_wr = 4 * cq->cqe + 256;
    here.qp = make_qp(here.pd, &shape);
    connect_ends(IBV_QPT_RC);
    for (uint32_t id = 0; id < shape.cap.max_send_wr; id++)
        post(work(IBV_WR_RDMA_WRITE, id, 8));
    ck_assert_ptr_eq(expect_event(here.context, IBV_EVENT_CQ_ERR).element.cq, cq);
    wait_for(state_of(here.qp) == IBV_QPS_ERR);

    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
}
