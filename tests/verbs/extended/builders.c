/* The ibv_wr_* calls, alone and in a thread domain. */
#include <endian.h>

#include "fixture/expect.h"

#define UD_OPERATIONS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define RC_OPERATIONS ((IBV_QP_EX_WITH_SEND_WITH_INV << 1) - 1)

static struct ibv_qp_ex *qpx;

static struct ibv_qp_init_attr_ex builder_shape(enum ibv_qp_type type, uint64_t operations)
{
    return (struct ibv_qp_init_attr_ex){
        .send_cq = here.send_cq,
        .recv_cq = here.recv_cq,
        .cap = {QUEUE_DEPTH, QUEUE_DEPTH, SEGMENTS, SEGMENTS, 64},
        .qp_type = type,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = here.pd,
        .send_ops_flags = operations,
    };
}

static struct ibv_qp_cap connect_builder(enum ibv_qp_type type, uint64_t operations)
{
    struct ibv_qp_init_attr_ex shape = builder_shape(type, operations);

    here.qp = own(OBJECT_QP, ibv_create_qp_ex(here.context, &shape));
    there.qp = NULL;
    connect_ends(type);
    qpx = ibv_qp_to_qp_ex(here.qp);
    ck_assert_ptr_nonnull(qpx);
    qpx->wr_id = 0;
    qpx->wr_flags = IBV_SEND_SIGNALED;
    return shape.cap;
}

static void setup(void)
{
    open_ends();
    connect_builder(IBV_QPT_RC, RC_OPERATIONS);
}

TEST_FIXTURE(setup, destroy_all);

static void set_bytes(size_t offset, size_t length)
{
    ibv_wr_set_sge(qpx, here.mr->lkey, (uintptr_t)here.memory + offset, length);
}

static void add_write(uint64_t id, size_t offset, size_t length)
{
    qpx->wr_id = id;
    ibv_wr_rdma_write(qpx, there.mr->rkey, (uintptr_t)there.memory + offset);
    set_bytes(offset, length);
}

TEST(a_batch_carries_data_given_in_each_way)
{
    struct ibv_sge list[] = {segment(&here, 100, 50), segment(&here, 150, 50)};
    struct ibv_data_buf buffers[] = {{here.memory + 230, 1}, {here.memory + 231, 19}};

    assert_done(try_receive(there.qp, 1, segment(&there, 100, 100)));
    assert_done(try_receive(there.qp, 2, segment(&there, 200, 30)));
    receive(3, 0);
    ibv_wr_start(qpx);
    add_write(0, 0, 100);
    qpx->wr_id = 1;
    ibv_wr_send(qpx);
    ibv_wr_set_sge_list(qpx, 2, list);
    qpx->wr_id = 2;
    ibv_wr_send_imm(qpx, htobe32(IMMEDIATE));
    ibv_wr_set_inline_data(qpx, here.memory + 200, 30);
    qpx->wr_id = 3;
    ibv_wr_rdma_write_imm(qpx, there.mr->rkey, (uintptr_t)there.memory + 230, htobe32(5));
    ibv_wr_set_inline_data_list(qpx, 2, buffers);
    assert_done(ibv_wr_complete(qpx));
    for (int id = 0; id < 4; id++)
        expect_sent(id);
    ck_assert_uint_eq(expect_received(1).byte_len, 100);
    ck_assert_uint_eq(be32toh(expect_received(2).imm_data), IMMEDIATE);
    ck_assert_uint_eq(be32toh(expect_received(3).imm_data), 5);
    assert_delivered(250);
}

TEST(a_batch_fetches_with_reads_and_atomics)
{
    const uint64_t *results = (uint64_t *)here.memory;
    uint64_t target = (uintptr_t)there.memory;

    ibv_wr_start(qpx);
    ibv_wr_atomic_fetch_add(qpx, there.mr->rkey, target, 5);
    set_bytes(0, 8);
    ibv_wr_atomic_cmp_swp(qpx, there.mr->rkey, target, 5, 9);
    set_bytes(8, 8);
    ibv_wr_rdma_read(qpx, there.mr->rkey, target);
    set_bytes(16, 8);
    assert_done(ibv_wr_complete(qpx));
    ck_assert_int_eq(expect_sent(0).opcode, IBV_WC_FETCH_ADD);
    ck_assert_int_eq(expect_sent(0).opcode, IBV_WC_COMP_SWAP);
    ck_assert_int_eq(expect_sent(0).opcode, IBV_WC_RDMA_READ);
    ck_assert(results[0] == 0 && results[1] == 5 && results[2] == 9);
}

TEST(a_batch_binds_invalidates_and_binds_again)
{
    struct ibv_mw *window = make_mw(here.pd, IBV_MW_TYPE_2);
    struct ibv_mw_bind_info range = {here.mr, (uintptr_t)here.memory, 64, IBV_ACCESS_REMOTE_READ};
    uint32_t first = ibv_inc_rkey(window->rkey), second = ibv_inc_rkey(first);
    struct work read = keyed_work(IBV_WR_RDMA_READ, range.addr, second, 64);

    ibv_wr_start(qpx);
    ibv_wr_bind_mw(qpx, window, first, &range);
    ibv_wr_local_inv(qpx, first);
    ibv_wr_bind_mw(qpx, window, second, &range);
    assert_done(ibv_wr_complete(qpx));
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(expect_sent(0).opcode, i == 1 ? IBV_WC_LOCAL_INV : IBV_WC_BIND_MW);
    read.sge = segment(&there, 0, 64);
    assert_done(try_post(there.qp, read));
    expect(there.send_cq, 0, IBV_WC_SUCCESS);
    assert_delivered(64);
}

TEST(nothing_of_a_batch_runs_before_it_is_complete_or_after_it_is_aborted)
{
    ibv_wr_start(qpx);
    add_write(1, 100, 8);
    add_write(2, 200, 8);
    let_device_run();
    ibv_wr_abort(qpx);
    ibv_wr_start(qpx);
    add_write(3, 0, 8);
    assert_done(ibv_wr_complete(qpx));
    expect_sent(3);
    assert_delivered(8);
    assert_connection_works();
}

TEST(a_batch_with_a_mistake_or_too_many_requests_posts_nothing)
{
    struct ibv_qp_cap capacity = connect_builder(IBV_QPT_RC, RC_OPERATIONS);

    ibv_wr_start(qpx);
    add_write(1, 0, 8);
    ibv_wr_send(qpx);
    ibv_wr_set_inline_data(qpx, here.memory, capacity.max_inline_data + 1);
    ck_assert_int_ne(ibv_wr_complete(qpx), 0);

    ibv_wr_start(qpx);
    for (uint32_t i = 0; i <= capacity.max_send_wr; i++)
        add_write(2, 0, 8);
    ck_assert_int_eq(ibv_wr_complete(qpx), ENOMEM);
    succeed(work(IBV_WR_RDMA_WRITE, 3, 0));
    assert_delivered(0);
}

TEST(a_datagrams_address_may_be_set_before_or_after_its_data)
{
    struct ibv_ah *ah = make_ah(here.pd);

    connect_builder(IBV_QPT_UD, UD_OPERATIONS);
    receive(1, PAGE);
    receive(2, PAGE);
    ibv_wr_start(qpx);
    ibv_wr_send(qpx);
    ibv_wr_set_ud_addr(qpx, ah, there.qp->qp_num, QKEY);
    set_bytes(0, 10);
    ibv_wr_send(qpx);
    ibv_wr_set_inline_data(qpx, here.memory, 20);
    ibv_wr_set_ud_addr(qpx, ah, there.qp->qp_num, QKEY);
    assert_done(ibv_wr_complete(qpx));
    ck_assert_uint_eq(expect_received(1).byte_len, 50);
    ck_assert_uint_eq(expect_received(2).byte_len, 60);
    ck_assert_mem_eq(there.memory + 40, here.memory, 20);
}

TEST(operations_that_a_queue_pair_cannot_have_are_refused_at_creation)
{
    struct ibv_qp_init_attr_ex tso = builder_shape(IBV_QPT_RC, IBV_QP_EX_WITH_TSO);
    struct ibv_qp_init_attr_ex read = builder_shape(IBV_QPT_UD, IBV_QP_EX_WITH_RDMA_READ);

    assert_refused(ibv_create_qp_ex(here.context, &tso), EOPNOTSUPP);
    assert_refused(ibv_create_qp_ex(here.context, &read), EOPNOTSUPP);
    ck_assert_ptr_null(ibv_qp_to_qp_ex(there.qp));
}

TEST(a_parent_domain_stands_for_its_domain_and_holds_its_parts)
{
    struct ibv_td *td = own(OBJECT_TD, ibv_alloc_td(here.context, &(struct ibv_td_init_attr){0}));
    struct ibv_parent_domain_init_attr init = {.pd = make_pd(here.context), .td = td};

    here.mr = make_mr(init.pd, here.memory, MEMORY_SIZE, READ_WRITE);
    here.pd = own(OBJECT_PD, ibv_alloc_parent_domain(here.context, &init));
    connect_builder(IBV_QPT_RC, RC_OPERATIONS);
    assert_connection_works();
    here.mr = make_mr(here.pd, here.memory, MEMORY_SIZE, READ_WRITE);
    ibv_wr_start(qpx);
    add_write(1, 0, PAGE);
    assert_done(ibv_wr_complete(qpx));
    expect_sent(1);
    assert_delivered(PAGE);
    ck_assert_int_eq(destroy(td), EBUSY);
    ck_assert_int_eq(destroy(here.pd), EBUSY);
    ck_assert_int_eq(destroy(init.pd), EBUSY);
    init.pd = NULL;
    assert_refused(ibv_alloc_parent_domain(here.context, &init), EINVAL);
}
