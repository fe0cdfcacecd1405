/* Failures that only the extensions make possible. */
#include "explained.h"

TEST_FIXTURE(open_ends, destroy_all);

TEST(a_misaligned_atomic)
{
    struct work request = work(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 8);

    request.wr.wr.atomic.remote_addr += 4;
    connect_ends(IBV_QPT_RC);
    fail_with(request, IBV_WC_REM_INV_REQ_ERR, by_mode("multiple of 8", "not aligned", NULL));
}

TEST(a_bind_to_a_region_that_lacks_the_right)
{
    struct ibv_mw *window = make_mw(here.pd, IBV_MW_TYPE_2);
    struct ibv_mw_bind_info range = {make_mr(here.pd, here.memory, PAGE, READ_WRITE),
                                     (uintptr_t)here.memory, 8, IBV_ACCESS_REMOTE_READ};
    struct work request = work(IBV_WR_BIND_MW, 1, 0);

    request.wr.bind_mw.mw = window;
    request.wr.bind_mw.rkey = ibv_inc_rkey(window->rkey);
    request.wr.bind_mw.bind_info = range;
    connect_ends(IBV_QPT_RC);
    fail_with(request, IBV_WC_MW_BIND_ERR, "lacks IBV_ACCESS_MW_BIND");
}

TEST(a_completion_queue_that_overruns)
{
    here.send_cq = make_cq(here.context, 1, NULL);
    here.qp =
        own(OBJECT_QP, ibv_create_qp(here.pd, &(struct ibv_qp_init_attr){.send_cq = here.send_cq,
                                                                         .recv_cq = here.recv_cq,
                                                                         .cap = {1024, 1, 1, 1, 0},
                                                                         .qp_type = IBV_QPT_RC}));
    there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    for (int i = 0; i < 1024; i++)
        post(work(IBV_WR_RDMA_WRITE, 1, 8));
    expect_event(here.context, IBV_EVENT_CQ_ERR);
    expect_explained(here.qp, "IBV_EVENT_CQ_ERR", "entries that nobody had polled");
}
