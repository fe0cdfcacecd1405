/* Completions built from MANA's PSN reports, receive entries and errors. */
#include "provider/expect.h"

#define QP qp_of(rig.qp)

static void setup(void)
{
    rig_open(false);
}

TEST_FIXTURE(setup, rig_close);

static uint32_t psn(int packets)
{
    return (uint32_t)(RIG_FIRST_PSN + packets) & 0xffffff;
}

static void acknowledge(int packet)
{
    rig_write_native(rig.qp->qp_num + 1, MANA_CQE_PSN_REACHED, 0, psn(packet), 0, 0);
}

static void post(uint64_t id, unsigned flags, uint32_t packets)
{
    ck_assert_int_eq(rig_send(rig.qp, id, IBV_WR_SEND, flags, packets * RIG_MTU), 0);
}

static void expect_armed_at(int packet)
{
    ck_assert_uint_eq(rig_take_doorbell(&QP->psn_doorbell),
                      mana_doorbell_psn(QP->read.id, psn(packet)));
}

TEST(a_report_completes_only_the_sends_that_end_at_or_before_it)
{
    expect_armed_at(0);
    post(1, 0, 1);
    post(2, IBV_SEND_SIGNALED, 2);
    post(3, 0, 2);
    post(4, IBV_SEND_SIGNALED, 1);
    acknowledge(3);
    ck_assert_uint_eq(expect_completion(2, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
    expect_poll(0);
    expect_armed_at(5);
    ck_assert_uint_eq(QP->rollback->left, 4);
    acknowledge(5);
    expect_completion(4, IBV_WC_SUCCESS);
    expect_armed_at(6);
}

TEST(one_report_yields_its_completions_over_several_polls)
{
    for (uint64_t id = 0; id < 5; id++)
        post(id, IBV_SEND_SIGNALED, 1);
    acknowledge(4);
    for (uint64_t id = 0; id < 5; id++)
        expect_completion(id, IBV_WC_SUCCESS);
    expect_poll(0);
}

static const struct {
    uint32_t type;
    enum ibv_wc_opcode opcode;
    unsigned flags;
    uint8_t bytes[4];
} receives[] = {
    {MANA_CQE_SEND, IBV_WC_RECV, 0, {0}},
    {MANA_CQE_SEND_IMMEDIATE, IBV_WC_RECV, IBV_WC_WITH_IMM, {1, 2, 3, 4}},
    {MANA_CQE_WRITE_IMMEDIATE, IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM, {1, 2, 3, 4}},
    {MANA_CQE_SEND_INVALIDATE, IBV_WC_RECV, IBV_WC_WITH_INV, {4, 3, 2, 1}},
};

TEST_EACH(a_receive_has_its_immediate_in_network_order_and_its_key_in_host_order, receives)
{
    ck_assert_int_eq(rig_receive(rig.qp, 9, 10), 0);
    rig_write_native(rig.qp->qp_num, receives[_i].type, 70000, 0, 0x01020304, 0);
    struct ibv_wc wc = expect_completion(9, IBV_WC_SUCCESS);

    ck_assert_int_eq(wc.opcode, receives[_i].opcode);
    ck_assert_uint_eq(wc.wc_flags, receives[_i].flags);
    ck_assert_mem_eq(&wc.imm_data, receives[_i].bytes, 4);
    ck_assert_uint_eq(wc.byte_len, 70000);
    ck_assert_uint_eq(wc.qp_num, rig.qp->qp_num);
}

TEST(an_error_falls_on_the_request_at_its_psn_and_the_rest_are_flushed_once_in_order)
{
    post(1, IBV_SEND_SIGNALED, 1);
    post(2, 0, 1);
    post(3, 0, 3);
    post(4, 0, 1);
    post(5, IBV_SEND_SIGNALED, 1);
    rig_write_native(QP->send.id | MANA_CQE_IS_SQ, MANA_CQE_ERROR | 0x223 << 8, 0, psn(3), 0, 0);
    expect_completion(1, IBV_WC_SUCCESS);
    ck_assert_uint_eq(expect_completion(3, IBV_WC_LOC_PROT_ERR).vendor_err, 0x223);
    expect_completion(4, IBV_WC_WR_FLUSH_ERR);
    expect_completion(5, IBV_WC_WR_FLUSH_ERR);
    expect_poll(0);
    post(6, 0, 1);
    expect_completion(6, IBV_WC_WR_FLUSH_ERR);
}

TEST(an_error_moves_the_queue_pair_to_the_error_state_and_tells_the_daemon_why)
{
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_RDMA_READ, 0, 1), 0);
    rig_write_native(rig.qp->qp_num + 1, MANA_CQE_ERROR | 0x162 << 8, 0, psn(0), 0, 0);
    expect_completion(1, IBV_WC_REM_ACCESS_ERR);
    const json_t *params = stand_in_await("qp.modify");

    ck_assert_uint_eq(field_number(params, "qp_state"), IBV_QPS_ERR);
    ck_assert_uint_eq(field_number(params, "vendor_err"), 0x162);
    ck_assert_uint_eq(field_number(params, "opcode"), IBV_WR_RDMA_READ);
}

TEST(a_second_error_for_one_side_doubles_no_completion)
{
    ck_assert_int_eq(rig_receive(rig.qp, 1, 1), 0);
    for (int i = 0; i < 2; i++)
        rig_write_native(rig.qp->qp_num, MANA_CQE_ERROR | 0x1c7 << 8, 0, 0, 0, 0);
    expect_completion(1, IBV_WC_WR_FLUSH_ERR);
    expect_poll(0);
}

static const struct {
    uint32_t queue; /* added to the QPN */
    uint32_t words[5];
    const char *why;
} impossible[] = {
    {0, {MANA_CQE_NOP}, "unknown"},
    {0, {MANA_CQE_LOCAL}, "unknown"},
    {0, {MANA_CQE_UD_SEND}, "wrong for its queue"},
    {0, {MANA_CQE_SEND, 1, 0, 0, 32}, "no receive"},
    {1, {MANA_CQE_PSN_REACHED, 0, RIG_FIRST_PSN + 1}, "no send"},
    {1, {MANA_CQE_PSN_REACHED, 0x60 << 24, RIG_FIRST_PSN}, "not an ACK"},
    {0, {MANA_CQE_ERROR}, "no code"},
    {400, {MANA_CQE_SEND}, "no such queue pair"},
};

TEST_EACH(an_impossible_entry_is_reported_and_passed_over, impossible)
{
    const uint32_t *words = impossible[_i].words;

    post(1, IBV_SEND_SIGNALED, 1);
    ck_assert_int_eq(rig_receive(rig.qp, 2, 1), 0);
    rig_write_native(rig.qp->qp_num + impossible[_i].queue, words[0], words[1], words[2], words[3],
                     words[4]);
    expect_poll(0);
    expect_report(impossible[_i].why);
    acknowledge(0);
    rig_write_native(rig.qp->qp_num, MANA_CQE_SEND, 1, 0, 0, 0);
    expect_completion(1, IBV_WC_SUCCESS);
    expect_completion(2, IBV_WC_SUCCESS);
}

TEST(an_overwritten_ring_fails_the_poll_and_raises_one_event)
{
    for (uint32_t i = 0; i <= cq_of(rig.cq)->ring.entries; i++)
        acknowledge(-1);
    expect_poll(-EOVERFLOW);
    expect_poll(-EOVERFLOW);
    ck_assert_ptr_eq(expect_event(IBV_EVENT_CQ_ERR).element.cq, rig.cq);
    ck_assert(!rig_is_readable(rig.context->async_fd, 0));
}

TEST(the_cq_doorbell_rings_every_four_laps_and_never_repeats_an_index)
{
    const struct cq *cq = cq_of(rig.cq);
    uint32_t entries = cq->ring.entries;
    unsigned rings = 0;

    for (uint32_t i = 0; i < 17 * entries; i++) {
        acknowledge(-1);
        expect_poll(0);
        rings += rig_take_doorbell(&cq->doorbell) != 0;
    }
    ck_assert_uint_eq(rings, 4);
    for (uint32_t again = 0; again < 2; again++) {
        ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 0), 0);
        ck_assert_uint_eq(rig_take_doorbell(&cq->doorbell) >> 32, 1U << 31 | (2 * entries + again));
        /* Nor does it name an index past the entries written. */
        ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 0), 0);
        ck_assert_uint_eq(rig_take_doorbell(&cq->doorbell), 0);
        acknowledge(-1);
    }
}

TEST(a_reset_forgets_unpolled_entries_and_starts_the_rings_again)
{
    post(1, IBV_SEND_SIGNALED, 1);
    acknowledge(0);
    ck_assert_int_eq(rig_move(rig.qp, IBV_QPS_RESET), 0);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell) >> 32, 64); /* the post's */
    ck_assert_int_eq(rig_receive(rig.qp, 1, 1), EINVAL);
    rig_connect(rig.qp);
    post(2, IBV_SEND_SIGNALED, 1);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell) >> 32, 64);
    expect_poll(0);
}
