/* Completions from extended entries. */
#include "provider/expect.h"
#include "verbs/verbs.h"

static void setup(void)
{
    rig_open(true);
}

TEST_FIXTURE(setup, rig_close);

static void complete_send(struct ibv_qp *qp, uint32_t n, uint16_t code)
{
    struct ext_cqe cqe = rig_send_entry(qp, n);

    cqe.code = code;
    rig_write_cqe(&cqe);
}

TEST(an_entry_retires_the_unsignalled_sends_before_it_on_every_lap)
{
    for (uint32_t n = 0; n < 1000 * RIG_DEPTH; n++) {
        ck_assert_int_eq(rig_send(rig.qp, n, IBV_WR_SEND, 0, 1), 0);
        if (n % RIG_DEPTH != RIG_DEPTH - 1)
            continue;
        ck_assert_int_eq(rig_send(rig.qp, n, IBV_WR_SEND, 0, 1), ENOMEM);
        complete_send(rig.qp, n, 0);
        expect_completion(n, IBV_WC_SUCCESS);
    }
    ck_assert_uint_eq(cq_of(rig.cq)->trailer->polled, 1000);
}

static const struct {
    enum ibv_wr_opcode first, failing;
    enum ibv_wc_status status;
} wrong_domains[] = {
    {IBV_WR_BIND_MW, IBV_WR_SEND, IBV_WC_LOC_PROT_ERR},
    {IBV_WR_BIND_MW, IBV_WR_RDMA_WRITE, IBV_WC_LOC_PROT_ERR},
    {IBV_WR_BIND_MW, IBV_WR_RDMA_READ, IBV_WC_LOC_PROT_ERR},
    {IBV_WR_SEND, IBV_WR_BIND_MW, IBV_WC_MW_BIND_ERR},
};

TEST_EACH(a_wrong_domain_is_judged_by_the_failed_request_not_an_unsignalled_one_before,
          wrong_domains)
{
    ck_assert_int_eq(rig_send(rig.qp, 1, wrong_domains[_i].first, 0, 1), 0);
    ck_assert_int_eq(rig_send(rig.qp, 2, wrong_domains[_i].failing, 0, 1), 0);
    complete_send(rig.qp, 1, 0x223);
    expect_completion(2, wrong_domains[_i].status);
}

static const struct {
    uint16_t code;
    enum ibv_wc_status status;
} statuses[] = {
    {0x005, IBV_WC_LOC_LEN_ERR},       {0x102, IBV_WC_LOC_LEN_ERR},
    {0x109, IBV_WC_LOC_QP_OP_ERR},     {0x211, IBV_WC_LOC_QP_OP_ERR},
    {0x143, IBV_WC_LOC_PROT_ERR},      {0x207, IBV_WC_LOC_PROT_ERR},
    {0x183, IBV_WC_LOC_ACCESS_ERR},    {0x161, IBV_WC_REM_INV_REQ_ERR},
    {0x162, IBV_WC_REM_ACCESS_ERR},    {0x163, IBV_WC_REM_OP_ERR},
    {0x164, IBV_WC_RNR_RETRY_EXC_ERR}, {0x1c6, IBV_WC_RETRY_EXC_ERR},
    {0x1c7, IBV_WC_WR_FLUSH_ERR},      {0x214, IBV_WC_FATAL_ERR},
    {0x001, IBV_WC_GENERAL_ERR},       {0x228, IBV_WC_GENERAL_ERR},
    {0xbeef, IBV_WC_GENERAL_ERR},
};

TEST(each_vendor_code_has_its_status_and_an_unknown_one_is_a_general_error)
{
    for (uint32_t i = 0; i < ARRAY_SIZE(statuses); i++) {
        ck_assert_int_eq(rig_send(rig.qp, i, IBV_WR_SEND, 0, 1), 0);
        complete_send(rig.qp, i, statuses[i].code);
        ck_assert_uint_eq(expect_completion(i, statuses[i].status).vendor_err, statuses[i].code);
    }
    for (uint32_t code = 1; code <= UINT16_MAX; code++) {
        if (status_of(code, IBV_WC_SEND) == IBV_WC_SUCCESS)
            ck_abort_msg("code %#x is a success", code);
    }
}

static const struct {
    uint8_t flags;
    enum ibv_wc_opcode opcode;
    unsigned wc_flags;
    uint8_t bytes[4];
} messages[] = {
    {EXT_CQE_SOLICITED, IBV_WC_RECV, 0, {0}},
    {EXT_CQE_IMMEDIATE, IBV_WC_RECV, IBV_WC_WITH_IMM, {1, 2, 3, 4}},
    {EXT_CQE_IMMEDIATE | EXT_CQE_WRITE, IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM, {1, 2, 3, 4}},
    {EXT_CQE_INVALIDATED, IBV_WC_RECV, IBV_WC_WITH_INV, {4, 3, 2, 1}},
    {EXT_CQE_DATAGRAM, IBV_WC_RECV, IBV_WC_GRH, {0}},
};

TEST_EACH(an_entry_gives_its_immediate_in_network_order_and_its_key_in_host_order, messages)
{
    struct ext_cqe cqe = rig_receive_entry(rig.qp, 0);

    cqe.flags = messages[_i].flags;
    cqe.immediate = 0x01020304;
    cqe.length = 70000;
    ck_assert_int_eq(rig_receive(rig.qp, 5, 1), 0);
    rig_write_cqe(&cqe);
    struct ibv_wc wc = expect_completion(5, IBV_WC_SUCCESS);

    ck_assert_int_eq(wc.opcode, messages[_i].opcode);
    ck_assert_uint_eq(wc.wc_flags, messages[_i].wc_flags);
    ck_assert_mem_eq(&wc.imm_data, messages[_i].bytes, 4);
    ck_assert_uint_eq(wc.byte_len, 70000);
}

static const struct {
    uint8_t type;
    uint32_t qpn_change, position, last;
    const char *why;
} impossible[] = {
    {0, 0, 0, 0, "unknown type"},
    {MANA_CQE_SEND, 0, 0, 0, "unknown type"},
    {EXT_CQE_SEND, 0, 0, 0, "wrong queue"},
    {EXT_CQE_RECEIVE, 0, 0, MANA_CQE_IS_SQ, "wrong queue"},
    {EXT_CQE_SEND, 0, 128, MANA_CQE_IS_SQ, "no send"},
    {EXT_CQE_SEND, 0, 32, MANA_CQE_IS_SQ, "no send"},
    {EXT_CQE_SEND, 0, -128U, MANA_CQE_IS_SQ, "no send"},
    {EXT_CQE_RECEIVE, 0, 128, 0, "no receive"},
    {EXT_CQE_RECEIVE, 1, 0, 0, "no such queue pair"},
    {EXT_CQE_RECEIVE, 1U << 30, 0, 0, "no such queue pair"},
};

TEST_EACH(an_impossible_entry_is_reported_after_the_good_ones_before_it, impossible)
{
    struct ibv_qp *other = rig_add_qp(rig.pd, IBV_QPT_RC, NULL);
    struct ibv_wc wc[4];

    ck_assert_int_eq(rig_send(other, 7, IBV_WR_SEND, 0, 1), 0);
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_SEND, 0, 1), 0);
    ck_assert_int_eq(rig_receive(rig.qp, 2, 1), 0);
    complete_send(other, 0, 0);
    rig_write_cqe(&(struct ext_cqe){.type = impossible[_i].type,
                                    .qpn = rig.qp->qp_num + impossible[_i].qpn_change,
                                    .position = impossible[_i].position,
                                    .last = impossible[_i].last});
    complete_send(rig.qp, 0, 0);
    ck_assert_int_eq(ibv_poll_cq(rig.cq, 4, wc), 1);
    expect_rejection(impossible[_i].why);
    expect_completion(1, IBV_WC_SUCCESS);
}

TEST(shared_receives_complete_in_any_order_and_each_only_once)
{
    struct ibv_srq_init_attr init = {.attr = {.max_wr = 4, .max_sge = 1}};
    struct ibv_qp *qp = rig_add_qp(rig.pd, IBV_QPT_RC, srq_create(rig.pd, &init));
    const struct ext_receive_wqe *wqes = (void *)srq_of(qp->srq)->queue.ring;
    struct ext_cqe cqe = rig_receive_entry(qp, 0);

    ck_assert_int_eq(rig_receive(qp, 1000, 1), 0);
    for (size_t n = 1; n < 100; n++) {
        ck_assert_int_eq(rig_receive(qp, n, 1), 0);
        cqe.tag = wqes[2 * n].tag;
        rig_write_cqe(&cqe);
        expect_completion(n, IBV_WC_SUCCESS);
    }
    rig_write_cqe(&cqe);
    expect_rejection("no shared receive");
    cqe.tag = wqes[0].tag;
    rig_write_cqe(&cqe);
    expect_completion(1000, IBV_WC_SUCCESS);
}

TEST(a_dead_contexts_requests_are_flushed_although_its_ring_was_freed)
{
    const struct entry_ring *ring = &cq_of(rig.cq)->ring;

    for (uint32_t n = 0; n <= ring->entries; n++) {
        ck_assert_int_eq(rig_send(rig.qp, n, IBV_WR_SEND, 0, 1), 0);
        complete_send(rig.qp, n, 0);
        expect_completion(n, IBV_WC_SUCCESS);
    }
    ck_assert_int_eq(rig_receive(rig.qp, 7, 1), 0);
    memset(ring->base, 0, ring->entries * sizeof(struct ext_cqe));
    stand_in_die();
    expect_event(IBV_EVENT_DEVICE_FATAL);
    expect_completion(7, IBV_WC_WR_FLUSH_ERR);
    expect_poll(0);
}

TEST(destroying_a_queue_pair_removes_its_entries_and_keeps_the_rest_in_order)
{
    struct ibv_qp *other = rig_add_qp(rig.pd, IBV_QPT_RC, NULL);

    /* The entries straddle the end of the ring, where the owner bits change. */
    for (uint32_t n = 0; n < cq_of(rig.cq)->ring.entries - 5; n++) {
        struct ext_cqe cqe = rig_receive_entry(rig.qp, n);

        ck_assert_int_eq(rig_receive(rig.qp, n, 1), 0);
        rig_write_cqe(&cqe);
        expect_completion(n, IBV_WC_SUCCESS);
    }
    for (uint32_t n = 0; n < 6; n++) {
        ck_assert_int_eq(
            rig_send(rig.qp, n, IBV_WR_SEND, 0, 1) | rig_send(other, 99, IBV_WR_SEND, 0, 1), 0);
        complete_send(rig.qp, n, 0);
        complete_send(other, n, 0);
    }
    ck_assert_int_eq(qp_destroy(other), 0);
    for (uint32_t n = 0; n < 6; n++)
        expect_completion(n, IBV_WC_SUCCESS);
    expect_poll(0);
}
