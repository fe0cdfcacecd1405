/* Asks for more than the device has, and prints the words that the daemon's log must then hold. */
#include <stdio.h>

#include "victim.h"

TEST_FIXTURE(open_ends, destroy_all);

TEST(refusals_are_provoked)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_RC);
    FILE *patterns = fopen("patterns", "w");

    ck_assert_ptr_nonnull(patterns);
    shape.cap.max_send_wr = limits.max_qp_wr + 7;
    assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    fprintf(patterns, "max_send_wr.*%d.*%d\n", limits.max_qp_wr + 7, limits.max_qp_wr);

    shape = qp_shape(&here, IBV_QPT_RC);
    shape.cap.max_recv_sge = 999;
    assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    fprintf(patterns, "max_recv_sge.*999.*%d\n", limits.max_sge);

    assert_refused(ibv_create_cq(here.context, limits.max_cqe + 7, NULL, NULL, 0), EINVAL);
    fprintf(patterns, "cqe.*%d.*%d\n", limits.max_cqe + 7, limits.max_cqe);

    assert_refused(ibv_reg_mr(here.pd, here.memory, PAGE, IBV_ACCESS_REMOTE_WRITE), EINVAL);
    fprintf(patterns, "access.*local.write\n");

    path.ah_attr.grh.sgid_index = port.gid_tbl_len - 1;
    move(qp, IBV_QPS_INIT);
    ck_assert_int_ne(try_move(qp, IBV_QPS_RTR), 0);
    fprintf(patterns, "index.*%d.*\\b0\\b\n", port.gid_tbl_len - 1);
    assert_done(fclose(patterns));
}
