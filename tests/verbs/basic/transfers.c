/* Sends, writes and reads over an RC connection, and their completions. */
#include <endian.h>
#include <sys/param.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

/* Around the ends of packets and pages. */
static const size_t lengths[] = {0, 1, 3, 1023, 1024, 1025, 2048, 4097, 65539, MEMORY_SIZE};

static const struct kind {
    enum ibv_wr_opcode request;
    enum ibv_wc_opcode sent;
    enum ibv_wc_opcode received;
    unsigned flags;
} kinds[] = {
    {IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, 0},
    {IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, IBV_WC_WITH_IMM},
    {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM},
};

TEST_EACH(a_receive_reports_its_kind_its_immediate_and_every_byte, kinds)
{
    const struct kind *kind = &kinds[_i];

    for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
        memset(there.memory, 0, MEMORY_SIZE);
        receive(100 + i, kind->sent == IBV_WC_SEND ? MEMORY_SIZE : 0);

        struct ibv_wc sent = succeed(work(kind->request, i, lengths[i]));
        struct ibv_wc received = expect_received(100 + i);

        ck_assert_int_eq(sent.opcode, kind->sent);
        ck_assert_uint_eq(sent.qp_num, here.qp->qp_num);
        ck_assert_int_eq(received.opcode, kind->received);
        ck_assert_uint_eq(received.qp_num, there.qp->qp_num);
        ck_assert_uint_eq(received.byte_len, lengths[i]);
        ck_assert_uint_eq(received.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV), kind->flags);
        if (kind->flags)
            ck_assert_uint_eq(be32toh(received.imm_data), IMMEDIATE);
        assert_delivered(lengths[i]);
    }
}

TEST(writes_and_reads_move_every_byte_and_use_no_receive)
{
    receive(1, 0);
    for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
        ck_assert_int_eq(succeed(work(IBV_WR_RDMA_WRITE, i, lengths[i])).opcode, IBV_WC_RDMA_WRITE);
        assert_delivered(lengths[i]);
        rng_fill(&rng, there.memory, lengths[i]);

        struct ibv_wc read = succeed(work(IBV_WR_RDMA_READ, i, lengths[i]));

        ck_assert_int_eq(read.opcode, IBV_WC_RDMA_READ);
        ck_assert_uint_eq(read.byte_len, lengths[i]);
        assert_delivered(lengths[i]);
    }
    expect_empty(there.recv_cq);
}

TEST(a_write_with_immediate_leaves_the_receives_buffer_alone)
{
    assert_done(try_receive(there.qp, 1, segment(&there, 2 * PAGE, PAGE)));
    succeed(work(IBV_WR_RDMA_WRITE_WITH_IMM, 1, PAGE + 1));
    ck_assert_uint_eq(expect_received(1).byte_len, PAGE + 1);
    assert_delivered(PAGE + 1);
}

TEST(every_path_mtu_carries_data)
{
    for (path.path_mtu = IBV_MTU_256; path.path_mtu <= port.active_mtu; path.path_mtu++) {
        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        memset(there.memory, 0, MEMORY_SIZE);
        succeed(work(IBV_WR_RDMA_WRITE, 1, 3 * PAGE + 1));
        memset(here.memory, 0, PAGE);
        succeed(work(IBV_WR_RDMA_READ, 2, 3 * PAGE + 1));
        assert_delivered(3 * PAGE + 1);
    }
}

/* Segments of rising length, in falling order of address, with some that are empty. */
static size_t spread(const struct end *end, struct ibv_sge *list, int count)
{
    size_t total = 0;

    for (int i = 0; i < count; i++) {
        list[i] = segment(end, MEMORY_SIZE - (i + 1) * PAGE + i, i % 5 == 1 ? 0 : 37 * i + 1);
        total += list[i].length;
    }
    return total;
}

static void assert_gathers_to(const struct end *end, const struct ibv_sge *list, int count,
                              const uint8_t *whole)
{
    for (int i = 0; i < count; whole += list[i++].length)
        ck_assert(
            !memcmp(end->memory + (list[i].addr - (uintptr_t)end->memory), whole, list[i].length));
}

static void connect_with_longest_lists(void)
{
    struct end *ends[] = {&here, &there};

    for (int i = 0; i < 2; i++) {
        struct ibv_qp_init_attr shape = qp_shape(ends[i], IBV_QPT_RC);

        shape.cap.max_send_sge = shape.cap.max_recv_sge = limits.max_sge;
        ends[i]->qp = make_qp(ends[i]->pd, &shape);
    }
    connect_ends(IBV_QPT_RC);
}

TEST(lists_of_every_length_are_gathered_and_scattered)
{
    struct ibv_sge list[64];
    struct ibv_recv_wr scatter = {.sg_list = list}, *refused;

    connect_with_longest_lists();
    for (int count = 1; count <= MIN(limits.max_sge, 64); count++) {
        size_t total = spread(&here, list, count);
        struct work request = work(IBV_WR_RDMA_WRITE_WITH_IMM, 1, total);

        request.wr.sg_list = list;
        request.wr.num_sge = scatter.num_sge = count;
        receive(1, 0);
        succeed(request);
        ck_assert_uint_eq(expect_received(1).byte_len, total);
        assert_gathers_to(&here, list, count, there.memory);

        if (count <= limits.max_sge_rd) {
            rng_fill(&rng, there.memory, total);
            request.wr.opcode = IBV_WR_RDMA_READ;
            succeed(request);
            assert_gathers_to(&here, list, count, there.memory);
        }

        spread(&there, list, count);
        assert_done(ibv_post_recv(there.qp, &scatter, &refused));
        succeed(work(IBV_WR_SEND, 2, total));
        expect_received(0);
        assert_gathers_to(&there, list, count, here.memory);
    }
}

TEST(a_queue_pair_can_be_connected_to_itself)
{
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_RC);

    raise_to(qp, IBV_QPS_RTS, qp->qp_num);
    assert_done(try_receive(qp, 1, segment(&here, 2 * PAGE, PAGE)));
    assert_done(try_post(qp, work(IBV_WR_SEND, 2, PAGE)));
    expect(here.recv_cq, 1, IBV_WC_SUCCESS);
    expect_sent(2);
    ck_assert(!memcmp(here.memory + 2 * PAGE, here.memory, PAGE));
}

TEST(a_responder_needs_only_to_be_ready_to_receive)
{
    here.qp = add_qp(&here, IBV_QPT_RC);
    there.qp = add_qp(&there, IBV_QPT_RC);
    raise_to(there.qp, IBV_QPS_RTR, here.qp->qp_num);
    raise_to(here.qp, IBV_QPS_RTS, there.qp->qp_num);
    assert_connection_works();
    succeed(work(IBV_WR_RDMA_READ, 1, PAGE));
}

TEST(a_request_is_retried_until_the_responder_is_ready)
{
    here.qp = add_qp(&here, IBV_QPT_RC);
    there.qp = add_qp(&there, IBV_QPT_RC);
    raise_to(here.qp, IBV_QPS_RTS, there.qp->qp_num);
    post(work(IBV_WR_RDMA_WRITE, 1, PAGE));
    let_device_run();
    raise_to(there.qp, IBV_QPS_RTR, here.qp->qp_num);
    expect_sent(1);
    assert_delivered(PAGE);
}

TEST_EACH(a_request_waits_for_a_receive_and_holds_back_those_after_it, kinds)
{
    post(work(kinds[_i].request, 1, 3000));
    post(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory + PAGE, there.mr->rkey, 8));
    let_device_run();
    expect_empty(here.send_cq);
    ck_assert(is_zero(there.memory + PAGE, 8));
    receive(7, 3000);
    expect_sent(1);
    expect_sent(0);
    ck_assert_uint_eq(expect_received(7).byte_len, 3000);
    ck_assert(!memcmp(there.memory, here.memory, 3000));
}
