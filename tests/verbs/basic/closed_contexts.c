/* Objects that outlive their context, as a garbage collector may leave them. */
#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

TEST(objects_may_be_destroyed_after_their_context_is_closed)
{
    struct ibv_context *context = ibv_open_device(here.context->device);
    struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, channel, 0);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_mr *mr = ibv_reg_mr(pd, here.memory, PAGE, 0);
    struct ibv_qp *qp = ibv_create_qp(
        pd, &(struct ibv_qp_init_attr){
                .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC});

    ck_assert(mr && qp);
    assert_done(ibv_close_device(context));
    assert_refused(ibv_reg_mr(pd, here.memory, PAGE, 0), EPERM);
    assert_done(ibv_destroy_qp(qp));
    assert_done(ibv_dereg_mr(mr));
    assert_done(ibv_destroy_cq(cq));
    assert_done(ibv_destroy_comp_channel(channel));
    assert_done(ibv_dealloc_pd(pd));
    assert_connection_works();
}
