/* The queue pair state machine of ibv_modify_qp(3), for each type that the device has. */
#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

#define BIT(state) (1U << IBV_QPS_##state)
#define ALWAYS (BIT(RESET) | BIT(ERR))

#define for_each_type(type)                                                                        \
    for (enum ibv_qp_type type = IBV_QPT_RC; (type) <= (extended ? IBV_QPT_UD : IBV_QPT_RC);       \
         (type)++)

static const struct {
    enum ibv_qp_state state;
    unsigned next;
} rules[] = {
    {IBV_QPS_RESET, BIT(RESET) | BIT(INIT)},
    {IBV_QPS_INIT, ALWAYS | BIT(INIT) | BIT(RTR)},
    {IBV_QPS_RTR, ALWAYS | BIT(RTS)},
    {IBV_QPS_RTS, ALWAYS | BIT(RTS) | BIT(SQD)},
    {IBV_QPS_ERR, ALWAYS},
};

static struct ibv_qp *qp_in(enum ibv_qp_type type, enum ibv_qp_state state)
{
    struct ibv_qp *qp = add_qp(&here, type);

    raise_to(qp, state, NO_SUCH_QP);
    return qp;
}

static int modify(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
    path.qp_state = state;
    return ibv_modify_qp(qp, &path, mask);
}

static void check_transition(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
                             bool legal)
{
    struct ibv_qp *qp = qp_in(type, from);
    int result = modify(qp, to, from == to ? IBV_QP_STATE : required_mask(type, to));
    int expected = legal ? 0 : EINVAL;

    if (legal && to == IBV_QPS_SQD && !extended)
        expected = EOPNOTSUPP;
    if (to == IBV_QPS_SQD && !extended && result == EOPNOTSUPP)
        expected = result;
    ck_assert_msg(result == expected, "type %d from %d to %d gave %d", type, from, to, result);
    ck_assert_int_eq(state_of(qp), result ? from : to);
    ck_assert_int_eq(qp->state, result ? from : to);
    assert_done(destroy(qp));
}

TEST_EACH(legal_transitions_are_made_and_the_others_refused, rules)
{
    for_each_type(type)
    {
        for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++) {
            /* InfiniBand forbids this one. Linux allows it, and programs use it to clean up. */
            if (rules[_i].state != IBV_QPS_RESET || to != IBV_QPS_ERR)
                check_transition(type, rules[_i].state, to, rules[_i].next & 1U << to);
        }
    }
}

static const enum ibv_qp_state steps[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};

TEST_EACH(each_required_attribute_is_required, steps)
{
    for_each_type(type)
    {
        struct ibv_qp *qp = qp_in(type, steps[_i] - 1);
        int mask = required_mask(type, steps[_i]);

        for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
            if (mask & bit)
                ck_assert_msg(modify(qp, steps[_i], mask & ~bit) == EINVAL, "type %d without %#x",
                              type, bit);
        }
        move(qp, steps[_i]);
    }
}

static const struct {
    enum ibv_qp_state to;
    int attribute;
} misplaced[] = {
    {IBV_QPS_INIT, IBV_QP_QKEY}, {IBV_QPS_INIT, IBV_QP_SQ_PSN},  {IBV_QPS_INIT, IBV_QP_AV},
    {IBV_QPS_RTR, IBV_QP_PORT},  {IBV_QPS_RTR, IBV_QP_TIMEOUT},  {IBV_QPS_RTS, IBV_QP_RQ_PSN},
    {IBV_QPS_RTS, IBV_QP_AV},    {IBV_QPS_RTS, IBV_QP_DEST_QPN}, {IBV_QPS_RTS, IBV_QP_PATH_MTU},
};

TEST(an_attribute_of_another_transition_is_refused)
{
    for (size_t i = 0; i < sizeof(misplaced) / sizeof(misplaced[0]); i++) {
        enum ibv_qp_state to = misplaced[i].to;
        struct ibv_qp *qp = qp_in(IBV_QPT_RC, to - 1);

        ck_assert_msg(modify(qp, to, required_mask(IBV_QPT_RC, to) | misplaced[i].attribute) ==
                          EINVAL,
                      "row %zu", i);
        ck_assert_int_eq(state_of(qp), to - 1);
    }
}

#define assert_value_refused(qp, to, field, value)                                                 \
    do {                                                                                           \
        struct ibv_qp_attr good = path;                                                            \
        path.field = (value);                                                                      \
        ck_assert_msg(try_move(qp, to) == EINVAL, "%s = %s", #field, #value);                      \
        path = good;                                                                               \
    } while (0)

TEST(values_out_of_range_are_refused_and_change_nothing)
{
    struct ibv_qp *qp = qp_in(IBV_QPT_RC, IBV_QPS_INIT);

    assert_value_refused(qp, IBV_QPS_RTR, path_mtu, 0);
    assert_value_refused(qp, IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
    assert_value_refused(qp, IBV_QPS_RTR, min_rnr_timer, 32);
    assert_value_refused(qp, IBV_QPS_RTR, dest_qp_num, 1 << 24);
    assert_value_refused(qp, IBV_QPS_RTR, max_dest_rd_atomic, limits.max_qp_rd_atom + 1);
    assert_value_refused(qp, IBV_QPS_RTR, ah_attr.is_global, 0);
    move(qp, IBV_QPS_RTR);
    assert_value_refused(qp, IBV_QPS_RTS, timeout, 32);
    assert_value_refused(qp, IBV_QPS_RTS, retry_cnt, 8);
    assert_value_refused(qp, IBV_QPS_RTS, rnr_retry, 8);
    assert_value_refused(qp, IBV_QPS_RTS, max_rd_atomic, limits.max_qp_init_rd_atom + 1);
    move(qp, IBV_QPS_RTS);
    ck_assert_int_eq(modify(qp, (enum ibv_qp_state)77, IBV_QP_STATE), EINVAL);
}

TEST(only_the_low_24_bits_of_a_psn_count)
{
    path.sq_psn = 0xab123456;
    path.rq_psn = 0xcd123456;
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
}

TEST(a_query_returns_what_was_set)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC), init;
    struct ibv_qp_attr attr;

    shape.qp_context = &shape;
    shape.sq_sig_all = 1;
    path.sq_psn = 0x123456;
    path.max_rd_atomic = 2;
    path.retry_cnt = 5;
    path.rnr_retry = 6;
    path.ah_attr.grh.traffic_class = 0x68;
    path.ah_attr.grh.flow_label = 0x54321;

    struct ibv_qp *qp = make_qp(here.pd, &shape);

    raise_to(qp, IBV_QPS_RTS, NO_SUCH_QP);
    assert_done(ibv_query_qp(qp, &attr, (IBV_QP_DEST_QPN << 1) - 1, &init));
#define SAME(field) ck_assert_uint_eq(attr.field, path.field)
    SAME(qp_state);
    SAME(path_mtu);
    SAME(rq_psn);
    SAME(sq_psn);
    SAME(dest_qp_num);
    SAME(qp_access_flags);
    SAME(port_num);
    SAME(pkey_index);
    SAME(max_rd_atomic);
    SAME(max_dest_rd_atomic);
    SAME(min_rnr_timer);
    SAME(timeout);
    SAME(retry_cnt);
    SAME(rnr_retry);
    SAME(ah_attr.is_global);
    SAME(ah_attr.port_num);
    SAME(ah_attr.grh.sgid_index);
    SAME(ah_attr.grh.traffic_class);
    SAME(ah_attr.grh.flow_label);
    ck_assert_mem_eq(&attr.ah_attr.grh.dgid, &path.ah_attr.grh.dgid, sizeof(gid));
    ck_assert_mem_eq(&attr.cap, &shape.cap, sizeof(shape.cap));
    ck_assert_mem_eq(&init.cap, &shape.cap, sizeof(shape.cap));
    ck_assert(init.qp_context == &shape && qp->qp_context == &shape && init.sq_sig_all);
    ck_assert(init.send_cq == here.send_cq && init.recv_cq == here.recv_cq && !init.srq);
    ck_assert_int_eq(init.qp_type, IBV_QPT_RC);
}

TEST(optional_attributes_change_a_working_connection)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr;

    connect_ends(IBV_QPT_RC);
    assert_connection_works();
    path.min_rnr_timer = 3;
    assert_done(modify(here.qp, IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER));
    path.min_rnr_timer = 9;
    ck_assert_int_eq(ibv_modify_qp(here.qp, &path, IBV_QP_MIN_RNR_TIMER | IBV_QP_SQ_PSN), EINVAL);
    assert_done(ibv_query_qp(here.qp, &attr, IBV_QP_MIN_RNR_TIMER, &init));
    ck_assert_int_eq(attr.min_rnr_timer, 3);
    assert_connection_works();
}
