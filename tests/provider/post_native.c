/* MANA's own WQEs and doorbells, word by word. */
#include "provider/expect.h"

#define QP qp_of(rig.qp)

static void setup(void)
{
    rig_open(false);
}

TEST_FIXTURE(setup, rig_close);

TEST(a_send_has_a_padding_sge_and_the_first_psn_and_sequence_number)
{
    ck_assert_int_eq(
        rig_send(rig.qp, 1, IBV_WR_SEND_WITH_IMM, IBV_SEND_SIGNALED | IBV_SEND_FENCE, 100), 0);
    EXPECT_WORDS(QP->send.ring, 1, 0x44000602, 0xfffffe63, 1, 0x01020304, 0, 0, 0, BUFFER_SGE(100),
                 0, 0, 0, 0);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell), 64ULL << 32 | QP->send.id);
}

TEST(a_write_with_immediate_has_the_long_oob)
{
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_SEND_SOLICITED, 7), 0);
    EXPECT_WORDS(QP->send.ring, 0, 0x44000701, 0xfffffe86, 1, 0x11223344, 0x55667788, 0xabcd, 7,
                 0x01020304, 0, 0, 0, BUFFER_SGE(7));
}

TEST(a_read_puts_its_sges_on_the_requester_rq_and_a_placeholder_on_the_sq)
{
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_RDMA_READ, 0, 5000), 0);
    EXPECT_WORDS(QP->read.memory.base, 0, 0x40000201, 0xfffffe, 0, BUFFER_SGE(5000));
    EXPECT_WORDS(QP->send.ring, 1, 0x04000602, 0xfffffe07, 1, 0x11223344, 0x55667788, 0xabcd, 5000,
                 1, 0, 0, 0);
    ck_assert_uint_eq(rig_take_doorbell(&QP->read_doorbell),
                      32ULL << 32 | 1 << 24 | (rig.qp->qp_num + 1));
}

TEST(a_receive_with_no_sge_has_a_placeholder)
{
    struct ibv_recv_wr *bad, wr = {0};

    ck_assert_int_eq(ibv_post_recv(rig.qp, &wr, &bad), 0);
    EXPECT_WORDS(QP->receive.ring, 0, 0x201, 0, 0, 1, 0, 0, 0);
    ck_assert_uint_eq(rig_take_doorbell(&QP->receive.doorbell),
                      32ULL << 32 | 1 << 24 | rig.qp->qp_num);
}

TEST(each_request_takes_a_psn_for_each_packet_and_one_at_least)
{
    const uint32_t lengths[] = {0, RIG_MTU, RIG_MTU + 1, 1};
    const uint32_t psns[] = {0xfffffe, 0xffffff, 0, 2};

    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        ck_assert_int_eq(rig_send(rig.qp, i, IBV_WR_SEND, 0, lengths[i]), 0);
        EXPECT_WORDS(QP->send.ring + 64 * i + 8, psns[i] << 8 | 2, (uint32_t)i + 1);
    }
    ck_assert_uint_eq(QP->rollback->right, 6);
}

TEST(a_wqe_wraps_at_the_end_of_the_ring)
{
    struct ibv_sge sges[3] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
    struct ibv_send_wr *bad, wr = {.sg_list = sges,
                                   .num_sge = 3,
                                   .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                                   .imm_data = htobe32(77)};
    uint32_t bytes = QP->send.ring_mask + 1;

    QP->send.cursor.position = bytes - 32;
    ck_assert_int_eq(ibv_post_send(rig.qp, &wr, &bad), 0);
    EXPECT_WORDS(QP->send.ring + bytes - 32, 0, 0x44000703);
    EXPECT_WORDS(QP->send.ring, 77, 0, 0, 0, 1, 0, 3, 2, 4, 0, 6, 5, 7, 0, 9, 8);
    ck_assert_uint_eq(QP->rollback->signature, 0);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell) >> 32, bytes + 64);
}

TEST(what_mana_lacks_is_refused_and_rings_nothing)
{
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8), EOPNOTSUPP);
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_SEND_WITH_INV, 0, 8), EOPNOTSUPP);
    ck_assert_int_eq(rig_send(rig.qp, 1, (enum ibv_wr_opcode)1000, 0, 8), EINVAL);
    ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 1), EOPNOTSUPP);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell), 0);
}

TEST(the_queue_is_full_before_outstanding_psns_become_ambiguous)
{
    for (int i = 0; i < 7; i++)
        ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_RDMA_WRITE, 0, 1 << 30), 0);
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_RDMA_WRITE, 0, 1 << 30), ENOMEM);
}

TEST(a_doorbell_page_takes_each_kind_at_its_own_offset)
{
    const uint8_t *page = context_of(rig.context)->doorbell_page;

    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_SEND, 0, 1), 0);
    ck_assert_int_eq(rig_receive(rig.qp, 1, 1), 0);
    ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 0), 0);
    EXPECT_WORDS(page, QP->send.id, 64);
    EXPECT_WORDS(page + 0x400, 1 << 24 | rig.qp->qp_num, 32, 1 << 24 | (rig.qp->qp_num + 1),
                 RIG_FIRST_PSN);
    EXPECT_WORDS(page + 0x800, cq_of(rig.cq)->ring.id, 1U << 31 | 64);
}
