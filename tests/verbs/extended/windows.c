/* Memory windows of both types: binding, their reach, and invalidation. */
#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

#define START 5000
#define LENGTH 3000
#define BIND_ID 50
#define REMOTE (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

static const enum ibv_mw_type types[] = {IBV_MW_TYPE_1, IBV_MW_TYPE_2};

static struct ibv_mw_bind_info usual_range(void)
{
    return (struct ibv_mw_bind_info){there.mr, (uintptr_t)there.memory + START, LENGTH, REMOTE};
}

static struct work bind_work(struct ibv_mw *window, struct ibv_mw_bind_info range)
{
    return (struct work){.wr = {.wr_id = BIND_ID,
                                .opcode = IBV_WR_BIND_MW,
                                .send_flags = IBV_SEND_SIGNALED,
                                .bind_mw = {window, ibv_inc_rkey(window->rkey), range}}};
}

/* Posts a bind on `there.qp` in the way of the window's type. */
static int try_bind(struct ibv_mw *window, struct ibv_mw_bind_info range)
{
    if (window->type == IBV_MW_TYPE_1)
        return ibv_bind_mw(there.qp, window,
                           &(struct ibv_mw_bind){BIND_ID, IBV_SEND_SIGNALED, range});
    return try_post(there.qp, bind_work(window, range));
}

static void bind_to(struct ibv_mw *window, struct ibv_mw_bind_info range)
{
    assert_done(try_bind(window, range));
    ck_assert_int_eq(expect(there.send_cq, BIND_ID, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
}

static struct ibv_mw *bound_window(enum ibv_mw_type type)
{
    struct ibv_mw *window = make_mw(there.pd, type);

    bind_to(window, usual_range());
    return window;
}

static struct work write_through(uint32_t rkey)
{
    return keyed_work(IBV_WR_RDMA_WRITE, usual_range().addr, rkey, LENGTH);
}

static struct work invalidation(enum ibv_wr_opcode opcode, uint32_t rkey)
{
    struct work request = work(opcode, 60, opcode == IBV_WR_LOCAL_INV ? 0 : 2500);

    request.wr.invalidate_rkey = rkey;
    return request;
}

TEST_EACH(a_window_opens_a_region_that_has_no_remote_access_itself, types)
{
    there.mr =
        make_mr(there.pd, there.memory, MEMORY_SIZE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);

    struct ibv_mw *window = bound_window(types[_i]);

    succeed(write_through(window->rkey));
    ck_assert(!memcmp(there.memory + START, here.memory, LENGTH));
    there.memory[START] = 0x77;
    succeed(keyed_work(IBV_WR_RDMA_READ, usual_range().addr, window->rkey, 1));
    ck_assert_uint_eq(here.memory[0], 0x77);
    perform(write_through(there.mr->rkey), IBV_WC_REM_ACCESS_ERR);
}

TEST(a_posted_bind_gives_the_window_the_low_byte_of_the_key_that_it_asks_for)
{
    struct ibv_mw *window = make_mw(there.pd, IBV_MW_TYPE_2);
    struct work request = bind_work(window, usual_range());
    uint32_t key = window->rkey ^ 0x5a;

    request.wr.bind_mw.rkey = key ^ 0x700;
    assert_done(try_post(there.qp, request));
    ck_assert_uint_eq(window->rkey, key);
    expect(there.send_cq, BIND_ID, IBV_WC_SUCCESS);
    succeed(write_through(key));
}

TEST(a_batch_changes_a_windows_key_only_if_it_is_posted)
{
    struct ibv_qp_init_attr_ex shape = {
        .send_cq = there.send_cq,
        .recv_cq = there.recv_cq,
        .cap = {QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = there.pd,
        .send_ops_flags = IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND,
    };
    struct ibv_mw *window = make_mw(there.pd, IBV_MW_TYPE_2);
    struct ibv_mw_bind_info range = usual_range();
    uint32_t key = window->rkey;

    there.qp = own(OBJECT_QP, ibv_create_qp_ex(there.context, &shape));
    here.qp = NULL;
    connect_ends(IBV_QPT_RC);
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(there.qp);

    qp->wr_id = BIND_ID;
    qp->wr_flags = IBV_SEND_SIGNALED;
    for (int aborts = 0; aborts < 2; aborts++) {
        ibv_wr_start(qp);
        ibv_wr_bind_mw(qp, window, key ^ 1, &range);
        ibv_wr_bind_mw(qp, window, key ^ 2, &range);
        ibv_wr_send(qp);
        ibv_wr_set_inline_data(qp, there.memory, PAGE);
        if (aborts)
            ibv_wr_abort(qp);
        else
            ck_assert_int_eq(ibv_wr_complete(qp), EINVAL);
        ck_assert_uint_eq(window->rkey, key);
    }
    ibv_wr_start(qp);
    ibv_wr_bind_mw(qp, window, key ^ 3, &range);
    assert_done(ibv_wr_complete(qp));
    ck_assert_uint_eq(window->rkey, key ^ 3);
    expect(there.send_cq, BIND_ID, IBV_WC_SUCCESS);
    succeed(write_through(window->rkey));
}

enum trespass {
    BEFORE,
    AFTER,
    NO_RIGHT,
    OLD_KEY,
    UNBOUND,
    DEALLOCATED,
    TRESPASSES
};

TEST_WITH(a_window_gives_no_more_than_it_was_bound_to, 2 * TRESPASSES, TEST_DEFAULT_SECONDS)
{
    enum trespass trespass = _i / 2;
    struct ibv_mw *window = make_mw(there.pd, types[_i % 2]);
    struct ibv_mw_bind_info range = usual_range();
    uint32_t first_key = window->rkey;

    if (trespass == NO_RIGHT)
        range.mw_access_flags = IBV_ACCESS_REMOTE_READ;
    if (trespass != UNBOUND)
        bind_to(window, range);

    struct work request = write_through(trespass == OLD_KEY ? first_key : window->rkey);

    request.wr.wr.rdma.remote_addr += (trespass == AFTER) - (trespass == BEFORE);
    if (trespass == DEALLOCATED)
        assert_done(destroy(window));
    perform(request, IBV_WC_REM_ACCESS_ERR);
    assert_delivered(0);
}

enum mistake {
    OTHER_DOMAIN,
    OUTSIDE,
    NOT_BINDABLE,
    NOT_WRITABLE,
    MISTAKES
};

TEST_WITH(a_bind_that_breaks_a_rule_is_a_bind_error, 2 * MISTAKES, TEST_DEFAULT_SECONDS)
{
    const unsigned access[MISTAKES] = {
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND,
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND,
        IBV_ACCESS_LOCAL_WRITE,
        IBV_ACCESS_MW_BIND,
    };
    enum mistake mistake = _i / 2;
    struct ibv_pd *pd = mistake == OTHER_DOMAIN ? make_pd(there.context) : there.pd;
    struct ibv_mw_bind_info range = usual_range();

    range.mr = make_mr(pd, there.memory, START + LENGTH - (mistake == OUTSIDE), access[mistake]);
    assert_done(try_bind(make_mw(pd, types[_i % 2]), range));
    expect(there.send_cq, BIND_ID, IBV_WC_MW_BIND_ERR);
    ck_assert_int_eq(state_of(there.qp), IBV_QPS_ERR);
}

/* The adapter has one code for a bind's and a transfer's wrong domain. */
TEST_WITH(a_wrong_domain_is_reported_by_the_kind_of_request_that_failed, 2, TEST_DEFAULT_SECONDS)
{
    struct ibv_pd *other = make_pd(here.context);
    struct ibv_mr *foreign = make_mr(other, here.memory, PAGE, READ_WRITE | IBV_ACCESS_MW_BIND);
    struct ibv_mw_bind_info range = {here.mr, (uintptr_t)here.memory, PAGE, REMOTE};
    struct work good_bind = bind_work(make_mw(here.pd, IBV_MW_TYPE_2), range);
    struct work good_write = work(IBV_WR_RDMA_WRITE, 0, 8);
    struct work bad = work(IBV_WR_RDMA_WRITE, 0, 8);
    struct ibv_send_wr *refused;

    range.mr = foreign;
    bad.sge.lkey = foreign->lkey;
    if (_i)
        bad = bind_work(make_mw(other, IBV_MW_TYPE_2), range);

    struct work requests[] = {_i ? good_write : good_bind, bad, good_write, good_bind, good_write};

    for (int id = 0; id < 5; id++) {
        requests[id].wr.wr_id = id;
        requests[id].wr.send_flags = 0;
    }
    assert_done(ibv_post_send(here.qp, chain(requests, 5), &refused));
    expect(here.send_cq, 1, _i ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_PROT_ERR);
    for (int id = 2; id < 5; id++)
        expect(here.send_cq, id, IBV_WC_WR_FLUSH_ERR);
    let_device_run();
    expect_empty(here.send_cq);
}

TEST_EACH(a_window_counts_in_the_addresses_chosen_for_its_region, types)
{
    const uint64_t base = 0x5000000000;
    struct ibv_mr *mr = own(OBJECT_MR, ibv_reg_mr_iova2(there.pd, there.memory, MEMORY_SIZE, base,
                                                        READ_WRITE | IBV_ACCESS_MW_BIND));
    struct ibv_mw *window = make_mw(there.pd, types[_i]);

    bind_to(window, (struct ibv_mw_bind_info){mr, base + START, LENGTH, REMOTE});
    succeed(keyed_work(IBV_WR_RDMA_WRITE, base + START + 1, window->rkey, 100));
    ck_assert_mem_eq(there.memory + START + 1, here.memory, 100);
}

TEST(a_zero_based_window_starts_where_it_was_last_bound)
{
    struct ibv_mw *window = make_mw(there.pd, IBV_MW_TYPE_2);
    struct ibv_mw_bind_info range = usual_range();

    range.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
    for (size_t round = 0; round < 2; round++, range.addr += PAGE) {
        bind_to(window, range);
        succeed(keyed_work(IBV_WR_RDMA_WRITE, 7, window->rkey, 100));
        ck_assert_mem_eq(there.memory + START + round * PAGE + 7, here.memory, 100);
        assert_done(try_post(there.qp, invalidation(IBV_WR_LOCAL_INV, window->rkey)));
        ck_assert_int_eq(expect(there.send_cq, 60, IBV_WC_SUCCESS).opcode, IBV_WC_LOCAL_INV);
    }
    perform(keyed_work(IBV_WR_RDMA_WRITE, 7, window->rkey, 100), IBV_WC_REM_ACCESS_ERR);
}

TEST(a_zero_based_window_serves_reads_and_atomics_up_to_its_length)
{
    there.mr = make_mr(there.pd, there.memory, MEMORY_SIZE, READ_WRITE | IBV_ACCESS_MW_BIND);

    struct ibv_mw *window = make_mw(there.pd, IBV_MW_TYPE_2);
    struct ibv_mw_bind_info range = usual_range();
    struct work addition = work(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 8);

    range.mw_access_flags |= IBV_ACCESS_ZERO_BASED | IBV_ACCESS_REMOTE_ATOMIC;
    bind_to(window, range);
    addition.wr.wr.atomic.remote_addr = LENGTH - 8;
    addition.wr.wr.atomic.rkey = window->rkey;
    addition.wr.wr.atomic.compare_add = 0x77;
    succeed(addition);
    ck_assert_uint_eq(there.memory[START + LENGTH - 8], 0x77);
    succeed(keyed_work(IBV_WR_RDMA_READ, 0, window->rkey, LENGTH));
    ck_assert_mem_eq(here.memory, there.memory + START, LENGTH);
    perform(keyed_work(IBV_WR_RDMA_READ, 1, window->rkey, LENGTH), IBV_WC_REM_ACCESS_ERR);
}

TEST(a_type_1_window_cannot_be_zero_based)
{
    struct ibv_mw_bind_info range = usual_range();

    range.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
    assert_done(try_bind(make_mw(there.pd, IBV_MW_TYPE_1), range));
    expect(there.send_cq, BIND_ID, IBV_WC_MW_BIND_ERR);
}

TEST(a_type_1_window_moves_when_bound_again_and_closes_at_length_zero)
{
    struct ibv_mw *window = bound_window(IBV_MW_TYPE_1);
    struct ibv_mw_bind_info range = usual_range();

    range.addr = (uintptr_t)there.memory;
    bind_to(window, range);
    succeed(keyed_work(IBV_WR_RDMA_WRITE, range.addr, window->rkey, 100));
    range.length = 0;
    bind_to(window, range);
    perform(keyed_work(IBV_WR_RDMA_WRITE, range.addr, window->rkey, 200), IBV_WC_REM_ACCESS_ERR);
    assert_delivered(100);
}

TEST(a_type_2_window_must_be_invalidated_before_it_is_bound_again)
{
    assert_done(try_bind(bound_window(IBV_MW_TYPE_2), usual_range()));
    expect(there.send_cq, BIND_ID, IBV_WC_MW_BIND_ERR);
}

TEST_EACH(only_a_type_1_window_serves_other_queue_pairs, types)
{
    struct ibv_mw *window = bound_window(types[_i]);

    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    perform(write_through(window->rkey), _i ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
}

TEST(a_send_with_invalidate_reports_the_key_and_has_killed_it)
{
    uint32_t rkey = bound_window(IBV_MW_TYPE_2)->rkey;

    receive(1, PAGE);
    post(invalidation(IBV_WR_SEND_WITH_INV, rkey));

    struct ibv_wc wc = expect_received(1);

    post(write_through(rkey));
    ck_assert_int_eq(wc.opcode, IBV_WC_RECV);
    ck_assert_uint_eq(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM), IBV_WC_WITH_INV);
    ck_assert_uint_eq(wc.invalidated_rkey, rkey);
    ck_assert_uint_eq(wc.byte_len, 2500);
    ck_assert_int_eq(expect_sent(60).opcode, IBV_WC_SEND);
    expect(here.send_cq, 0, IBV_WC_REM_ACCESS_ERR);
    assert_delivered(2500);
}

TEST_WITH(a_peer_cannot_invalidate_a_region_or_a_type_1_window, 2, TEST_DEFAULT_SECONDS)
{
    uint32_t rkey = _i ? bound_window(IBV_MW_TYPE_1)->rkey : there.mr->rkey;

    receive(1, PAGE);
    post(invalidation(IBV_WR_SEND_WITH_INV, rkey));
    ck_assert_int_ne(next_completion(here.send_cq).status, IBV_WC_SUCCESS);
    ck_assert_int_ne(next_completion(there.recv_cq).status, IBV_WC_SUCCESS);
    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    succeed(write_through(rkey));
}

TEST(another_domain_cannot_invalidate_a_window)
{
    uint32_t rkey = bound_window(IBV_MW_TYPE_2)->rkey;
    struct ibv_qp *stranger = add_qp(&here, IBV_QPT_RC);

    raise_to(stranger, IBV_QPS_RTS, NO_SUCH_QP);
    assert_done(try_post(stranger, invalidation(IBV_WR_LOCAL_INV, rkey)));
    ck_assert_int_ne(next_completion(here.send_cq).status, IBV_WC_SUCCESS);
    succeed(write_through(rkey));
}

TEST_EACH(a_region_is_busy_while_a_window_is_bound_to_it, types)
{
    struct ibv_mw *window = bound_window(types[_i]);

    ck_assert_int_eq(destroy(there.mr), EBUSY);
    succeed(write_through(window->rkey));
    assert_done(destroy(window));
    assert_done(destroy(there.mr));
}

TEST(a_domain_is_busy_with_a_window)
{
    struct ibv_pd *pd = make_pd(there.context);

    make_mw(pd, IBV_MW_TYPE_1);
    ck_assert_int_eq(destroy(pd), EBUSY);
    assert_refused(ibv_alloc_mw(pd, (enum ibv_mw_type)3), EINVAL);
}

TEST(a_windows_key_is_no_local_key)
{
    struct ibv_sge sge = {usual_range().addr, 8, bound_window(IBV_MW_TYPE_1)->rkey};
    struct work request = work(IBV_WR_SEND, 1, 8);

    request.sge = sge;
    assert_done(try_post(there.qp, request));
    expect(there.send_cq, 1, IBV_WC_LOC_PROT_ERR);
}
