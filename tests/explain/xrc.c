/* Failures of XRC and of a flush. */
#include <fcntl.h>

#include "explained.h"
#include "fixture/flush.h"

TEST_FIXTURE(open_ends, destroy_all);

TEST(an_xrc_request_for_a_queue_that_the_domain_lacks)
{
    struct ibv_xrcd_init_attr domain = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
                                        O_CREAT};
    struct ibv_qp_init_attr_ex shape = {
        .qp_type = IBV_QPT_XRC_RECV,
        .comp_mask = IBV_QP_INIT_ATTR_XRCD,
        .xrcd = own(OBJECT_XRCD, ibv_open_xrcd(there.context, &domain))};
    struct work request = work(IBV_WR_SEND, 1, 8);

    there.qp = own(OBJECT_QP, ibv_create_qp_ex(there.context, &shape));
    connect_ends(IBV_QPT_XRC_SEND);
    request.wr.qp_type.xrc.remote_srqn = 77;
    perform(request, IBV_WC_REM_INV_REQ_ERR);
    expect_explained(there.qp, "IBV_WC_REM_INV_REQ_ERR", "XRC domain has the number 77");
}

TEST(a_flush_of_a_region_that_lacks_the_right)
{
    path.qp_access_flags |= ACCESS_FLUSH;
    here.qp = add_flushing_qp(&here, IBV_QPT_RC);
    connect_ends(IBV_QPT_RC);
    struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(here.qp);

    ibv_wr_start(builder);
    wr_flush(builder, there.mr->rkey, (uintptr_t)there.memory, 8, FLUSH_GLOBAL, FLUSH_RANGE);
    assert_done(ibv_wr_complete(builder));
    expect(here.send_cq, 0, IBV_WC_REM_ACCESS_ERR);
    expect_explained(there.qp, "IBV_WC_REM_ACCESS_ERR", "lacks IBV_ACCESS_FLUSH_GLOBAL");
}
