/* Datagrams for QP1 that are not connection management, from a UD queue pair on the same device. */
#include <stdlib.h>

#include "fixture.h"

#define GSI_QPN 1
#define GSI_QKEY 0x80010000
#define MORE_THAN_QP1_HOLDS 700

TEST_FIXTURE(open_channels, close_channels);

TEST(datagrams_of_any_length_and_content_leave_qp1_working)
{
    static const uint32_t lengths[] = {0, 1, 255, 256, 257, 4096};
    static uint8_t bytes[4096];
    struct rdma_cm_id *sender = routed_id(RDMA_PS_UDP, 7471);
    struct ibv_ah_attr way = {.is_global = 1, .port_num = 1, .grh.hop_limit = 1};
    struct rng rng = {test_seed()};
    struct ibv_wc completion;

    add_qp(sender);
    assert_ok(ibv_modify_qp(sender->qp, &(struct ibv_qp_attr){.qkey = GSI_QKEY}, IBV_QP_QKEY));
    way.grh.dgid = sender->route.path_rec->dgid;
    struct ibv_mr *region = rdma_reg_msgs(sender, bytes, sizeof(bytes));
    struct ibv_sge part = {(uintptr_t)bytes, 0, region->lkey};
    struct ibv_send_wr *bad, send = {
                                 .sg_list = &part,
                                 .opcode = IBV_WR_SEND,
                                 .send_flags = IBV_SEND_SIGNALED,
                                 .wr.ud = {ibv_create_ah(sender->pd, &way), GSI_QPN, GSI_QKEY},
                             };

    for (unsigned i = 0; i < MORE_THAN_QP1_HOLDS; i++) {
        rng_fill(&rng, bytes, sizeof(bytes));
        part.length = lengths[i % 6];
        send.num_sge = part.length != 0;
        assert_ok(ibv_post_send(sender->qp, &send, &bad));
        ck_assert_int_eq(rdma_get_send_comp(sender, &completion), 1);
        ck_assert_int_eq(completion.status, IBV_WC_SUCCESS);
    }
    connect_pair();
    assert_carries(client, server);
    // NOLINTNEXTLINE(cert-env33-c)
    ck_assert_int_eq(system("rnicctl -j stats | jq -e '.[0].cm | .cm_malformed >= 500 and "
                            ".cm_qp_repairs == 0' >/dev/null"),
                     0);
    assert_ok(ibv_destroy_ah(send.wr.ud.ah));
    assert_ok(rdma_dereg_mr(region));
    destroy(&sender);
}
