/* What posting refuses, and which request it names. */
#include <stdlib.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

static struct ibv_qp_cap capacity_of(struct ibv_qp *qp)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr;

    assert_done(ibv_query_qp(qp, &attr, IBV_QP_CAP, &init));
    return init.cap;
}

TEST(a_full_send_queue_names_the_first_request_that_did_not_fit)
{
    size_t depth = capacity_of(here.qp).max_send_wr;
    struct work *requests = own(OBJECT_MEMORY, calloc(depth + 2, sizeof(*requests)));
    struct ibv_send_wr *refused = NULL;

    /* With no receive posted, none of them can finish. */
    for (size_t i = 0; i < depth + 2; i++)
        requests[i] = work(IBV_WR_SEND, i, 8);
    ck_assert_int_eq(ibv_post_send(here.qp, chain(requests, depth + 2), &refused), ENOMEM);
    ck_assert_ptr_eq(refused, &requests[depth].wr);
    for (size_t i = 0; i < depth; i++) {
        receive(i, 8);
        expect_sent(i);
        expect_received(i);
    }
    assert_connection_works();
}

TEST(a_full_receive_queue_names_the_first_request_that_did_not_fit)
{
    size_t depth = capacity_of(there.qp).max_recv_wr;
    struct ibv_recv_wr *requests = own(OBJECT_MEMORY, calloc(depth + 2, sizeof(*requests)));
    struct ibv_recv_wr *refused = NULL;

    for (size_t i = 0; i <= depth; i++)
        requests[i] = (struct ibv_recv_wr){.wr_id = i, .next = &requests[i + 1]};
    ck_assert_int_eq(ibv_post_recv(there.qp, requests, &refused), ENOMEM);
    ck_assert_ptr_eq(refused, &requests[depth]);
    for (size_t i = 0; i < depth; i++) {
        succeed(work(IBV_WR_SEND, i, 0));
        expect_received(i);
    }
    assert_connection_works();
}

static const enum ibv_wr_opcode largest[] = {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ};

TEST_EACH(a_send_queue_holds_its_depth_of_the_largest_requests, largest)
{
    struct ibv_qp_cap capacity = capacity_of(here.qp);
    struct ibv_sge list[SEGMENTS];
    struct work request = work(largest[_i], 1, 1);

    for (int i = 0; i < SEGMENTS; i++)
        list[i] = segment(&here, i, 1);
    request.wr.sg_list = list;
    request.wr.num_sge = SEGMENTS;
    post(work(IBV_WR_SEND, 0, 0));
    for (uint32_t i = 1; i < capacity.max_send_wr; i++)
        post(request);
    ck_assert_int_eq(try_post(here.qp, request), ENOMEM);
}

TEST(a_bad_request_stops_its_chain_and_those_before_it_run)
{
    struct work requests[] = {work(IBV_WR_RDMA_WRITE, 1, 8), work(IBV_WR_TSO, 2, 8),
                              work(IBV_WR_RDMA_WRITE, 3, 16)};
    struct ibv_send_wr *refused = NULL;

    ck_assert_int_ne(ibv_post_send(here.qp, chain(requests, 3), &refused), 0);
    ck_assert_ptr_eq(refused, &requests[1].wr);
    expect_sent(1);
    succeed(work(IBV_WR_RDMA_WRITE, 4, 0));
    assert_delivered(8);
}

TEST(an_unknown_opcode_is_refused)
{
    ck_assert_int_eq(try_post(here.qp, work((enum ibv_wr_opcode)200, 1, 8)), EINVAL);
    ck_assert_int_eq(try_post(here.qp, work((enum ibv_wr_opcode)(-1), 1, 8)), EINVAL);
    assert_connection_works();
}

TEST(too_many_segments_are_refused)
{
    struct ibv_sge list[256] = {0};
    struct work request = work(IBV_WR_SEND, 1, 1);
    struct ibv_recv_wr scatter = {.sg_list = list}, *refused = NULL;

    request.wr.sg_list = list;
    request.wr.num_sge = (int)capacity_of(here.qp).max_send_sge + 1;
    ck_assert_int_eq(try_post(here.qp, request), EINVAL);
    request.wr.num_sge = -1;
    ck_assert_int_eq(try_post(here.qp, request), EINVAL);
    scatter.num_sge = (int)capacity_of(there.qp).max_recv_sge + 1;
    ck_assert_int_eq(ibv_post_recv(there.qp, &scatter, &refused), EINVAL);
    ck_assert_ptr_eq(refused, &scatter);
    scatter.num_sge = -1;
    ck_assert_int_eq(ibv_post_recv(there.qp, &scatter, &refused), EINVAL);
    assert_connection_works();
}

static const enum ibv_qp_state early_states[] = {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR};

TEST_EACH(sends_are_refused_before_rts_and_receives_in_reset, early_states)
{
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_RC);

    raise_to(qp, early_states[_i], NO_SUCH_QP);
    ck_assert_int_eq(try_post(qp, work(IBV_WR_SEND, 1, 8)), EINVAL);
    ck_assert_int_eq(try_receive(qp, 1, segment(&here, 0, 8)),
                     early_states[_i] == IBV_QPS_RESET ? EINVAL : 0);
}

TEST(a_receive_posted_in_init_is_used_later)
{
    here.qp = add_qp(&here, IBV_QPT_RC);
    there.qp = add_qp(&there, IBV_QPT_RC);
    raise_to(there.qp, IBV_QPS_INIT, here.qp->qp_num);
    receive(1, 8);
    move(there.qp, IBV_QPS_RTR);
    raise_to(here.qp, IBV_QPS_RTS, there.qp->qp_num);
    succeed(work(IBV_WR_SEND, 1, 8));
    expect_received(1);
}

TEST(a_request_and_its_list_may_be_reused_once_posted)
{
    struct work request = work(IBV_WR_SEND, 1, 100);
    struct ibv_send_wr *refused;

    assert_done(ibv_post_send(here.qp, chain(&request, 1), &refused));
    explicit_bzero(&request, sizeof(request));
    receive(2, 100);
    expect_sent(1);
    expect_received(2);
    assert_delivered(100);
}
