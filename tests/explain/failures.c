/* Each way in which a program can fail, made for real and then read back from `rnicctl explain`. */
#include <stdio.h>
#include <sys/mman.h>

#include "explained.h"

TEST_FIXTURE(open_ends, destroy_all);

/* The responder knows the cause in either way of carrying the request. */
static void fail_at_the_peer(struct work request, const char *cause)
{
    const char *refused = "the peer refused access";

    fail_with(request, IBV_WC_REM_ACCESS_ERR, by_mode(cause, refused, refused));
    wait_for(state_of(there.qp) == IBV_QPS_ERR);
    expect_explained(there.qp, by_mode("IBV_WC_REM_ACCESS_ERR", "IBV_WC_REM_ACCESS_ERR", ""),
                     by_mode(cause, cause, "put it in the error state"));
}

TEST(a_write_past_its_region)
{
    struct ibv_mr *mr = make_mr(there.pd, there.memory, PAGE, READ_WRITE);
    char cause[200];

    snprintf(cause, sizeof(cause), "key %#x covers 4096 bytes at %p, which end 4096 bytes sooner",
             mr->rkey, (void *)there.memory);
    connect_ends(IBV_QPT_RC);
    fail_at_the_peer(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory, mr->rkey, 2 * PAGE),
                     cause);
}

TEST(a_write_to_a_region_that_lacks_the_right)
{
    there.mr = make_mr(there.pd, there.memory, PAGE, IBV_ACCESS_REMOTE_READ);
    connect_ends(IBV_QPT_RC);
    fail_at_the_peer(work(IBV_WR_RDMA_WRITE, 1, 8), "lacks IBV_ACCESS_REMOTE_WRITE");
}

TEST(a_read_with_a_deregistered_key)
{
    struct work request = work(IBV_WR_RDMA_READ, 1, 8);

    connect_ends(IBV_QPT_RC);
    assert_done(destroy(there.mr));
    fail_at_the_peer(request, "never issued, or has been deregistered");
}

TEST(a_read_with_a_key_of_another_domain)
{
    there.mr = make_mr(make_pd(there.context), there.memory, PAGE, READ_WRITE);
    connect_ends(IBV_QPT_RC);
    fail_at_the_peer(work(IBV_WR_RDMA_READ, 1, 8), "is in protection domain");
}

TEST(a_write_to_a_queue_pair_that_lacks_the_right)
{
    path.qp_access_flags = IBV_ACCESS_REMOTE_READ;
    connect_ends(IBV_QPT_RC);
    post(work(IBV_WR_RDMA_WRITE, 1, 8));
    bool invalid = next_completion(here.send_cq).status == IBV_WC_REM_INV_REQ_ERR;

    expect_explained(here.qp, invalid ? "IBV_WC_REM_INV_REQ_ERR" : "IBV_WC_REM_ACCESS_ERR",
                     by_mode("the peer's qp_access_flags lack IBV_ACCESS_REMOTE_WRITE",
                             "access flag", "access flag"));
}

TEST(a_segment_outside_its_region)
{
    const char *cause = "which end 1 byte sooner";

    here.mr = make_mr(here.pd, here.memory, 99, 0);
    connect_ends(IBV_QPT_RC);
    fail_with(work(IBV_WR_RDMA_WRITE, 1, 100), IBV_WC_LOC_PROT_ERR,
              by_mode(cause, cause, "reaches outside its lkey's region"));
}

TEST(a_segment_that_has_been_unmapped)
{
    const char *cause = "unmapped or protected since it was registered";

    connect_ends(IBV_QPT_RC);
    assert_done(mprotect(here.memory, PAGE, PROT_NONE));
    post(work(IBV_WR_RDMA_WRITE, 1, PAGE));
    bool protection = next_completion(here.send_cq).status == IBV_WC_LOC_PROT_ERR;

    expect_explained(here.qp, protection ? "IBV_WC_LOC_PROT_ERR" : "IBV_WC_LOC_QP_OP_ERR",
                     by_mode(cause, cause, "a write failed with vendor code"));
    assert_done(mprotect(here.memory, PAGE, PROT_READ | PROT_WRITE));
}

TEST(a_send_longer_than_its_receive)
{
    const char *cause = "next receive holds only 10 bytes", *refused = "its receive is too short";

    connect_ends(IBV_QPT_RC);
    receive(1, 10);
    fail_with(work(IBV_WR_SEND, 1, 11), IBV_WC_REM_INV_REQ_ERR, by_mode(cause, refused, refused));
    expect(there.recv_cq, 1, IBV_WC_LOC_LEN_ERR);
    expect_explained(there.qp, "IBV_WC_LOC_LEN_ERR",
                     by_mode(cause, cause, "longer than the receive"));
}

TEST(a_receive_with_a_wrong_key)
{
    struct ibv_sge room = segment(&there, 0, 8);
    const char *refused = "a bad lkey in its receive";

    room.lkey ^= 0x100;
    connect_ends(IBV_QPT_RC);
    assert_done(try_receive(there.qp, 1, room));
    fail_with(work(IBV_WR_SEND, 1, 8), IBV_WC_REM_OP_ERR,
              by_mode("in the peer's receive segment", refused, refused));
    expect(there.recv_cq, 1, IBV_WC_LOC_PROT_ERR);
    expect_explained(there.qp, "IBV_WC_LOC_PROT_ERR", "lkey");
}

TEST(no_receive_posted)
{
    path.rnr_retry = 1;
    connect_ends(IBV_QPT_RC);
    fail_with(work(IBV_WR_SEND, 1, 8), IBV_WC_RNR_RETRY_EXC_ERR,
              "the peer had no receive posted (rnr_retry 1");
}

static void connect_impatiently(void)
{
    path.timeout = 10;
    path.retry_cnt = 2;
    connect_ends(IBV_QPT_RC);
}

static void exhaust_retries(const char *cause, const char *over_wire)
{
    fail_with(work(IBV_WR_RDMA_WRITE, 1, 8), IBV_WC_RETRY_EXC_ERR,
              by_mode(cause, over_wire, "(retry_cnt 2, timeout 10)"));
}

TEST(a_peer_that_has_gone)
{
    connect_impatiently();
    assert_done(destroy(there.qp));
    exhaust_retries("there is no such queue pair", "never been heard from");
}

TEST(a_peer_that_is_not_ready)
{
    connect_impatiently();
    move(there.qp, IBV_QPS_RESET);
    exhaust_retries("the peer is in state RESET", "never been heard from");
}

TEST(a_peer_that_expects_another_sequence_number)
{
    const char *cause = "it has PSN 200 and the peer expects 100";

    path.rq_psn = 100;
    path.sq_psn = 200;
    connect_impatiently();
    exhaust_retries(cause, cause);
}

TEST(a_refused_modify)
{
    here.qp = add_qp(&here, IBV_QPT_RC);
    move(here.qp, IBV_QPS_INIT);
    path.qp_state = IBV_QPS_RTR;
    ck_assert_int_eq(
        ibv_modify_qp(here.qp, &path, required_mask(IBV_QPT_RC, IBV_QPS_RTR) & ~IBV_QP_RQ_PSN),
        EINVAL);
    expect_explained(here.qp, "", "from INIT to RTR, RC needs IBV_QP_RQ_PSN in the mask");
}

TEST(an_explanation_outlives_its_queue_pair_and_context)
{
    connect_ends(IBV_QPT_RC);
    uint32_t qpn = here.qp->qp_num;

    perform(keyed_work(IBV_WR_RDMA_WRITE, 0, 0, 8), IBV_WC_REM_ACCESS_ERR);
    destroy_all();
    expect_explained_number(qpn, "IBV_WC_REM_ACCESS_ERR", "a write");
}
