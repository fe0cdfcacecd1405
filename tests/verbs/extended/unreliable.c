/* UC queue pairs: sends and writes that are never acknowledged. */
#include "fixture/expect.h"

static void connect_uc(void)
{
    open_ends();
    connect_ends(IBV_QPT_UC);
}

TEST_FIXTURE(connect_uc, destroy_all);

static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
                                             IBV_WR_RDMA_WRITE_WITH_IMM};

TEST_EACH(an_unreliable_connection_carries_messages_of_many_packets, opcodes)
{
    const size_t length = 5 * PAGE + 3;

    receive(1, length);
    succeed(work(opcodes[_i], 1, length));

    struct ibv_wc wc = expect_received(1);

    ck_assert_uint_eq(wc.byte_len, length);
    ck_assert_int_eq(!!(wc.wc_flags & IBV_WC_WITH_IMM), opcodes[_i] != IBV_WR_SEND);
    assert_delivered(length);
}

TEST(reads_and_atomics_are_refused)
{
    ck_assert_int_eq(try_post(here.qp, work(IBV_WR_RDMA_READ, 1, 8)), EINVAL);
    ck_assert_int_eq(try_post(here.qp, work(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 8)), EINVAL);
    assert_connection_works();
}

TEST(a_message_that_finds_no_receive_is_lost_and_the_next_arrives)
{
    succeed(work(IBV_WR_SEND, 1, 2500));
    let_device_run();
    assert_connection_works();
}

TEST(a_write_with_a_wrong_key_is_dropped_and_the_sender_never_knows)
{
    succeed(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory, there.mr->rkey ^ 0x55, 2500));
    let_device_run();
    assert_delivered(0);
    assert_connection_works();
}

TEST(a_send_succeeds_when_the_peer_has_gone)
{
    assert_done(destroy(there.qp));
    succeed(work(IBV_WR_SEND, 1, 2500));
}
