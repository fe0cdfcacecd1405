/* Inline data, which is copied when the request is posted. */
#include "fixture/expect.h"

static uint32_t capacity;

static void connect_inline(void)
{
    open_ends();

    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);

    shape.cap.max_inline_data = 220;
    here.qp = make_qp(here.pd, &shape);
    capacity = shape.cap.max_inline_data;
    ck_assert_uint_ge(capacity, 220);
    connect_ends(IBV_QPT_RC);
}

TEST_FIXTURE(connect_inline, destroy_all);

static struct work inline_work(enum ibv_wr_opcode opcode, size_t length)
{
    struct work request = work(opcode, length, length);

    request.wr.send_flags |= IBV_SEND_INLINE;
    request.sge.lkey = 0;
    return request;
}

static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM};

TEST_EACH(inline_data_of_every_length_is_gathered_from_unregistered_memory, opcodes)
{
    for (size_t length = 0; length <= capacity; length++) {
        struct work request = inline_work(opcodes[_i], length);
        uint8_t *copy = memcpy(make_memory(PAGE), here.memory, length);
        size_t split = rng_between(&rng, 0, length);
        struct ibv_sge list[] = {{(uintptr_t)copy, split, 0},
                                 {(uintptr_t)copy + split, length - split, 0}};

        request.wr.sg_list = list;
        request.wr.num_sge = 2;
        post(request);
        memset(copy, 0, length);
        receive(length, capacity);
        expect_sent(length);
        ck_assert_uint_eq(expect_received(length).byte_len, length);
        assert_delivered(length);
        memset(there.memory, 0, length);
    }
}

TEST(a_send_queue_holds_its_depth_of_full_inline_requests)
{
    for (int i = 0; i < QUEUE_DEPTH; i++)
        post(inline_work(IBV_WR_RDMA_WRITE_WITH_IMM, capacity));
    for (int i = 0; i < QUEUE_DEPTH; i++) {
        receive(i, 0);
        expect_sent(capacity);
    }
    assert_delivered(capacity);
}

TEST(inline_data_past_the_capacity_is_refused)
{
    ck_assert_int_ne(try_post(here.qp, inline_work(IBV_WR_SEND, capacity + 1)), 0);
    assert_connection_works();
}

TEST(a_read_ignores_the_inline_flag)
{
    struct work request = work(IBV_WR_RDMA_READ, 1, 8);

    request.wr.send_flags |= IBV_SEND_INLINE;
    succeed(request);
    ck_assert(is_zero(here.memory, 8));
}
