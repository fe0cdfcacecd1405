/* The order in which data and completions appear. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

TEST(only_signalled_requests_complete_and_in_order)
{
    const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE, IBV_WR_SEND};
    struct work requests[QUEUE_DEPTH];
    struct ibv_send_wr *refused;

    /* Enough rounds for every ring to wrap several times. */
    for (uint64_t first = 0; first < (uint64_t)40 * QUEUE_DEPTH; first += QUEUE_DEPTH) {
        for (int i = 0; i < QUEUE_DEPTH; i++) {
            requests[i] = work(opcodes[rng_below(&rng, 3)], first + i, rng_size(&rng, PAGE));
            if (i < QUEUE_DEPTH - 1 && rng_chance(&rng, 70))
                requests[i].wr.send_flags = 0;
            if (requests[i].wr.opcode == IBV_WR_SEND)
                receive(first + i, PAGE);
        }
        assert_done(ibv_post_send(here.qp, chain(requests, QUEUE_DEPTH), &refused));
        for (int i = 0; i < QUEUE_DEPTH; i++) {
            if (requests[i].wr.send_flags)
                expect_sent(first + i);
            if (requests[i].wr.opcode == IBV_WR_SEND)
                ck_assert_uint_eq(expect_received(first + i).byte_len, requests[i].sge.length);
        }
    }
    expect_empty(here.send_cq);
    expect_empty(there.recv_cq);
}

TEST(a_queue_pair_can_signal_every_request)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    struct work request = work(IBV_WR_RDMA_WRITE, UINT64_MAX, 8);

    shape.sq_sig_all = 1;
    here.qp = make_qp(here.pd, &shape);
    there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    request.wr.send_flags = 0;
    succeed(request);
}

TEST(a_signalled_request_completes_after_an_idle_run_of_unsignalled_ones)
{
    struct work quiet = work(IBV_WR_RDMA_WRITE, 1, 8);

    quiet.wr.send_flags = 0;
    for (int round = 0; round < 3; round++) {
        post(quiet);
        post(quiet);
        let_device_run();
        expect_empty(here.send_cq);
        succeed(work(IBV_WR_RDMA_WRITE, 2, 8));
    }
}

TEST(a_read_sees_the_write_before_it)
{
    struct work read = work(IBV_WR_RDMA_READ, 2, MEMORY_SIZE / 2);

    read.sge.addr += MEMORY_SIZE / 2;
    post(work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE / 2));
    post(read);
    expect_sent(1);
    expect_sent(2);
    ck_assert(!memcmp(here.memory + MEMORY_SIZE / 2, here.memory, MEMORY_SIZE / 2));
}

TEST(a_receive_completes_only_after_the_writes_before_it)
{
    receive(1, 0);
    post(work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE));
    post(work(IBV_WR_SEND, 2, 0));
    expect_received(1);
    assert_delivered(MEMORY_SIZE);
}

TEST(a_fenced_write_carries_what_the_read_before_it_fetched)
{
    const size_t half = MEMORY_SIZE / 2;
    struct work requests[] = {
        work(IBV_WR_RDMA_READ, 1, half),
        keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory + half, there.mr->rkey, half),
    };
    struct ibv_send_wr *refused;

    rng_fill(&rng, there.memory, half);
    requests[1].wr.send_flags |= IBV_SEND_FENCE;
    assert_done(ibv_post_send(here.qp, chain(requests, 2), &refused));
    expect_sent(1);
    expect_sent(0);
    ck_assert(!memcmp(there.memory + half, there.memory, half));
}

TEST(a_fence_holds_the_small_requests_after_it_too)
{
    const uintptr_t sink = (uintptr_t)there.memory + PAGE;
    struct work requests[] = {
        work(IBV_WR_RDMA_READ, 1, 32),
        keyed_work(IBV_WR_RDMA_WRITE, sink, there.mr->rkey, 32),
        keyed_work(IBV_WR_RDMA_WRITE, sink + 32, there.mr->rkey, 32),
    };
    struct ibv_send_wr *refused;

    rng_fill(&rng, there.memory, 32);
    requests[1].wr.send_flags = IBV_SEND_FENCE;
    assert_done(ibv_post_send(here.qp, chain(requests, 3), &refused));
    expect_sent(1);
    expect_sent(0);
    ck_assert_mem_eq(there.memory + PAGE, there.memory, 32);
    ck_assert_mem_eq(there.memory + PAGE + 32, there.memory, 32);
}

static const enum ibv_wr_opcode overwriters[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE};

TEST_EACH(a_small_receive_lands_before_the_next_message_although_it_is_polled_after, overwriters)
{
    struct ibv_mr *closed = make_mr(there.pd, there.memory, PAGE, IBV_ACCESS_LOCAL_WRITE);
    struct work small = work(IBV_WR_SEND, 1, 16);

    small.sge.addr += PAGE;
    assert_done(
        try_receive(there.qp, 1, (struct ibv_sge){(uintptr_t)there.memory, PAGE, closed->lkey}));
    receive(2, PAGE);
    succeed(small);
    succeed(work(overwriters[_i], 2, 100));
    expect_received(1);
    if (overwriters[_i] == IBV_WR_SEND)
        expect_received(2);
    assert_delivered(100);
}

TEST(a_small_receive_is_over_before_it_is_polled_so_its_buffer_may_go)
{
    uint8_t *buffer = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *mr = make_mr(there.pd, buffer, PAGE, IBV_ACCESS_LOCAL_WRITE);

    assert_done(try_receive(there.qp, 1, (struct ibv_sge){(uintptr_t)buffer, PAGE, mr->lkey}));
    succeed(work(IBV_WR_SEND, 1, 16));
    assert_done(munmap(buffer, PAGE));
    assert_done(destroy(mr));
    ck_assert_uint_eq(expect_received(1).byte_len, 16);
}

TEST(more_reads_than_the_read_depth_wait_their_turn)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    const size_t count = 300, length = 512;

    shape.cap.max_send_wr = count;
    here.qp = make_qp(here.pd, &shape);
    there.qp = NULL;
    path.max_rd_atomic = path.max_dest_rd_atomic = 1;
    connect_ends(IBV_QPT_RC);
    rng_fill(&rng, there.memory, count * length);
    for (size_t i = 0; i < count; i++) {
        struct work read = work(IBV_WR_RDMA_READ, i, length);

        read.sge.addr += i * length;
        read.wr.wr.rdma.remote_addr += i * length;
        post(read);
    }
    for (size_t i = 0; i < count; i++)
        expect_sent(i);
    assert_delivered(count * length);
}

static const size_t polled_lengths[] = {2, 64, 1000, 4096, 70001};

/* It checks backwards, since the bytes just before the last are the likeliest to be late. */
TEST_EACH(the_last_byte_of_a_write_becomes_visible_last, polled_lengths)
{
    size_t length = polled_lengths[_i];
    const _Atomic uint8_t *target = (_Atomic uint8_t *)there.memory;

    for (int mark = 1; mark < 100; mark++) {
        time_t started = time(NULL);

        memset(here.memory, mark, length);
        post(work(IBV_WR_RDMA_WRITE, mark, length));
        for (unsigned spins = 1; target[length - 1] != mark; spins++) {
            if (spins % 20000 == 0)
                keep_waiting(AT, started, "the last byte");
        }
        for (size_t i = length; i--;) {
            if (target[i] != mark)
                ck_abort_msg("byte %zu of %zu came after the last", i, length);
        }
        expect_sent(mark);
    }
}

TEST(queue_pairs_that_share_a_cq_each_keep_their_order)
{
    enum {
        COUNT = 8,
        EACH = 16
    };
    struct ibv_qp *qps[COUNT];
    uint64_t seen[COUNT] = {0};

    for (int i = 0; i < COUNT; i++)
        connect_qps(qps[i] = add_qp(&here, IBV_QPT_RC), add_qp(&there, IBV_QPT_RC));
    for (int id = 0; id < COUNT * EACH; id++)
        assert_done(try_post(qps[id % COUNT], work(IBV_WR_RDMA_WRITE, id, rng_size(&rng, 9000))));
    for (int i = 0; i < COUNT * EACH; i++) {
        struct ibv_wc wc = next_completion(here.send_cq);

        ck_assert_int_eq(wc.status, IBV_WC_SUCCESS);
        ck_assert_uint_eq(wc.qp_num, qps[wc.wr_id % COUNT]->qp_num);
        ck_assert_uint_eq(wc.wr_id / COUNT, seen[wc.wr_id % COUNT]++);
    }
}

TEST(polling_returns_no_more_than_was_asked_for)
{
    struct ibv_wc batch[4] = {[3].wr_id = 99};
    uint64_t next = 0;

    for (int id = 0; id < 10; id++)
        post(work(IBV_WR_RDMA_WRITE, id, 8));
    let_device_run();
    ck_assert_int_eq(ibv_poll_cq(here.send_cq, 0, batch), 0);
    for (time_t started = time(NULL); next < 10; keep_waiting(AT, started, "completions")) {
        int count = ibv_poll_cq(here.send_cq, 3, batch);

        ck_assert(count >= 0 && count <= 3 && batch[3].wr_id == 99);
        for (int i = 0; i < count; i++)
            ck_assert_uint_eq(batch[i].wr_id, next++);
    }
}

TEST(a_cq_holds_as_many_completions_as_it_says)
{
    struct ibv_qp_init_attr shape = qp_shape(&there, IBV_QPT_RC);

    shape.recv_cq = there.recv_cq = make_cq(there.context, 64, NULL);
    shape.cap.max_recv_wr = there.recv_cq->cqe;
    there.qp = make_qp(there.pd, &shape);
    here.qp = NULL;
    connect_ends(IBV_QPT_RC);
    for (int round = 0; round < 3; round++) {
        for (int id = 0; id < there.recv_cq->cqe; id++) {
            receive(id, 8);
            succeed(work(IBV_WR_SEND, id, 8));
        }
        for (int id = 0; id < there.recv_cq->cqe; id++)
            expect_received(id);
    }
    ck_assert(!is_readable(there.context->async_fd, 0));
}
