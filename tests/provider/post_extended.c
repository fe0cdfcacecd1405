/* Extended WQEs, word by word, from ibv_post_send() and from the builders. */
#include "provider/expect.h"
#include "verbs/verbs.h"

#define QP qp_of(rig.qp)

static void setup(void)
{
    rig_open(true);
    memcpy(rig.buffer, "abcdefgh", 8);
}

TEST_FIXTURE(setup, rig_close);

TEST(a_write_with_immediate_names_its_data_and_does_not_hold_it)
{
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_SEND_SIGNALED, 8), 0);
    EXPECT_WORDS(QP->send.ring, 0, 0x701, 0x46, 0, 0x11223344, 0x55667788, 0xabcd, 8, 0x01020304, 0,
                 0, 0, BUFFER_SGE(8), 0, 0);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell), 128ULL << 32 | QP->send.id);
}

TEST(inline_data_stands_in_place_of_the_sges_up_to_the_limit)
{
    uint32_t limit = QP->attr.cap.max_inline_data;

    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_SEND, IBV_SEND_INLINE, limit + 1), EINVAL);
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_SEND, IBV_SEND_INLINE, limit), 0);
    EXPECT_WORDS(QP->send.ring, 0, 0x80000700, 2, 0, 0, 0, 0, limit, 0, 0, 0, 0, 0x64636261);
}

TEST(atomics_put_what_is_stored_before_what_is_compared)
{
    struct ibv_qp_ex *qp = qp_builders(rig.qp);

    ibv_wr_start(qp);
    ibv_wr_atomic_cmp_swp(qp, 5, 0x100000008, 6, 7);
    ibv_wr_set_sge(qp, STAND_IN_LKEY, (uintptr_t)rig.buffer, 8);
    ibv_wr_atomic_fetch_add(qp, 5, 16, 9);
    ibv_wr_set_sge(qp, STAND_IN_LKEY, (uintptr_t)rig.buffer, 8);
    ck_assert_int_eq(ibv_wr_complete(qp), 0);
    EXPECT_WORDS(QP->send.ring, 0, 0x701, 16, 0, 1, 8, 5, 8, 7, 0, 6, 0, BUFFER_SGE(8));
    EXPECT_WORDS(QP->send.ring + 128, 0, 0x701, 17, 0, 0, 16, 5, 8, 9, 0, 0, 0, BUFFER_SGE(8));
}

TEST(a_type_1_bind_names_the_old_key_and_gives_the_window_the_next)
{
    struct ibv_mw *mw = mw_create(rig.pd, IBV_MW_TYPE_1);
    uint32_t key = mw->rkey;
    struct ibv_mw_bind bind = {
        .bind_info = {rig.mr, 0x500, 64, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_ZERO_BASED}};

    ck_assert_int_eq(ibv_bind_mw(rig.qp, mw, &bind), 0);
    EXPECT_WORDS(QP->send.ring, 0, 0x700, 18, 0, 0, 0x500, key, STAND_IN_LKEY, 64, 0, key + 1,
                 0x104);
    ck_assert_uint_eq(mw->rkey, key + 1);
}

TEST_WITH(a_datagram_holds_its_address_whether_that_is_set_first_or_last, 2, TEST_DEFAULT_SECONDS)
{
    struct ibv_qp *ud = rig_add_qp(rig.pd, IBV_QPT_UD, NULL);
    struct ibv_ah *ah = ah_create(rig.pd, &(struct ibv_ah_attr){0});
    struct ibv_qp_ex *qp = qp_builders(ud);

    ibv_wr_start(qp);
    ibv_wr_send_imm(qp, htobe32(3));
    if (_i)
        ibv_wr_set_ud_addr(qp, ah, 0x123, 0x456);
    ibv_wr_set_inline_data_list(qp, 2, (struct ibv_data_buf[]){{"ab", 2}, {"cd", 2}});
    if (!_i)
        ibv_wr_set_ud_addr(qp, ah, 0x123, 0x456);
    ck_assert_int_eq(ibv_wr_complete(qp), 0);
    EXPECT_WORDS(qp_of(ud)->send.ring, 0, 0x88000700, 1, 0, 0x123, 0x456, 0, 4, 3, 0, 0, 0, 0xa1);
    EXPECT_WORDS(qp_of(ud)->send.ring + 92, 0xb2000000, 0x64636261);
}

TEST(a_batch_with_a_mistake_or_an_abort_posts_nothing)
{
    struct ibv_qp *ud = rig_add_qp(rig.pd, IBV_QPT_UD, NULL);
    struct ibv_qp_ex *qp = qp_builders(ud);

    ibv_wr_start(qp);
    ibv_wr_send(qp);
    ibv_wr_set_sge(qp, 0, 0, 0);
    ck_assert_int_eq(ibv_wr_complete(qp), EINVAL);
    ck_assert_uint_eq(rig_take_doorbell(&qp_of(ud)->send.doorbell), 0);
    qp = qp_builders(rig.qp);
    ibv_wr_start(qp);
    ibv_wr_send(qp);
    ibv_wr_set_sge(qp, 0, 0, 0);
    ibv_wr_abort(qp);
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_SEND, 0, 1), 0);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell) >> 32, 128);
}

TEST(a_chain_posts_what_fits_and_the_daemon_hears_only_of_the_refusal)
{
    struct ibv_send_wr chain[RIG_DEPTH + 2] = {0}, *bad = NULL;
    size_t calls = stand_in_call_count();

    for (size_t i = 0; i + 1 < ARRAY_SIZE(chain); i++)
        chain[i].next = &chain[i + 1];
    ck_assert_int_eq(ibv_post_send(rig.qp, chain, &bad), ENOMEM);
    ck_assert_ptr_eq(bad, &chain[RIG_DEPTH]);
    ck_assert_uint_eq(rig_take_doorbell(&QP->send.doorbell) >> 32, 128ULL * RIG_DEPTH);
    stand_in_await("context.report");
    ck_assert_uint_eq(stand_in_call_count(), calls + 1);
}

TEST(a_queue_pair_in_a_thread_domain_takes_no_lock)
{
    struct ibv_parent_domain_init_attr attr = {
        .pd = rig.pd, .td = td_create(rig.context, &(struct ibv_td_init_attr){0})};
    struct ibv_qp *qp = rig_add_qp(pd_create_parent(rig.context, &attr), IBV_QPT_RC, NULL);

    qp_of(qp)->send.lock.held = qp_of(qp)->receive.lock.held = true;
    ck_assert_int_eq(rig_send(qp, 1, IBV_WR_SEND, 0, 1), 0);
    ck_assert_int_eq(rig_receive(qp, 1, 1), 0);
}
