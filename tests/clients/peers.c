/* A peer in another process that stops, dies or leaves while traffic is under way. */
#include <stdlib.h>
#include <unistd.h>

#include "victim.h"

TEST_FIXTURE(connect_rc, destroy_all);

static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

static void post_receives(void)
{
    memcpy(there.memory, here.memory, MEMORY_SIZE); /* so that a read changes nothing */
    for (int id = 0; id < QUEUE_DEPTH; id++)
        receive(id, MEMORY_SIZE);
}

static void stop_again(void)
{
    wait_for(peer->step);
    stop_here();
    stay_idle();
}

/* Far more than a ring holds, first before there is a ring, and then with one. */
TEST_EACH(a_stopped_peer_fails_nothing_and_holds_up_only_its_own_connection, opcodes)
{
    start_peer(IBV_QPT_RC, post_receives, stop_again);
    for (int stop = 0; stop < 2; stop++) {
        for (int id = 0; id < QUEUE_DEPTH / 2; id++)
            post_to_peer(opcodes[_i], id, MEMORY_SIZE);
        outlast_retries();
        assert_unharmed();
        continue_peer();
        for (int id = 0; id < QUEUE_DEPTH / 2; id++)
            expect(here.recv_cq, id, IBV_WC_SUCCESS);
        if (!peer->step++)
            await_stop(peer->pid);
    }
    kill_client(peer->pid);
}

static void send_datagram(struct ibv_ah *ah, uint32_t number)
{
    struct work request = work(IBV_WR_SEND, 1, 1024);

    request.wr.wr.ud.ah = ah;
    request.wr.wr.ud.remote_qpn = number;
    request.wr.wr.ud.remote_qkey = QKEY;
    assert_done(try_post(peer->qp, request));
    expect(here.recv_cq, 1, IBV_WC_SUCCESS);
}

TEST(datagrams_for_a_stopped_peer_do_not_keep_others_from_theirs)
{
    if (!extended)
        return; /* MANA gives programs no UD */
    struct ibv_ah *ah = make_ah(here.pd);

    start_peer(IBV_QPT_UD, NULL, stay_idle);
    there.qp = add_qp(&there, IBV_QPT_UD);
    raise_to(there.qp, IBV_QPS_RTS, 0);
    receive(2, PAGE);
    for (int i = 0; i < 1000; i++)
        send_datagram(ah, peer->number);
    send_datagram(ah, there.qp->qp_num);
    expect_received(2);
    kill_client(peer->pid);
}

static void be_killed(void)
{
    stop_here();
}

static void exit_normally(void)
{
    exit(0);
}

static void exit_at_once(void)
{
    _exit(0);
}

static void execute(void)
{
    execlp("true", "true", NULL);
    abort();
}

static void (*const endings[])(void) = {be_killed, exit_normally, exit_at_once, execute};
static void (*ending)(void);

static void end_under_traffic(void)
{
    start_traffic(&here.qp, 1, work(IBV_WR_RDMA_WRITE, 0, PAGE));
    wait_for(peer->step);
    ending();
}

static void give_traffic_its_own_ends(void)
{
    here.qp = add_qp(&here, IBV_QPT_RC);
    connect_qps(here.qp, add_qp(&there, IBV_QPT_RC));
}

TEST_EACH(a_peer_that_ends_under_traffic_fails_only_its_own_connection, endings)
{
    enum ibv_wc_status status;
    int outstanding = 8;

    ending = endings[_i];
    start_peer(IBV_QPT_RC, give_traffic_its_own_ends, end_under_traffic);
    continue_peer();
    for (int id = 0; id < outstanding; id++)
        post_to_peer(IBV_WR_RDMA_WRITE, id, MEMORY_SIZE);
    expect(here.recv_cq, 0, IBV_WC_SUCCESS);
    peer->step++;
    if (ending == be_killed) {
        await_stop(peer->pid);
        kill_client(peer->pid);
    }
    do
        post_to_peer(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE);
    while ((status = next_completion(here.recv_cq).status) == IBV_WC_SUCCESS);
    ck_assert_int_eq(status, IBV_WC_RETRY_EXC_ERR);
    while (--outstanding)
        ck_assert_int_eq(next_completion(here.recv_cq).status, IBV_WC_WR_FLUSH_ERR);
    if (ending != be_killed)
        finish_client(peer->pid);
    assert_unharmed();
}

static void exit_on_the_first_receive(void)
{
    expect_received(0);
    exit(0);
}

TEST(a_send_succeeds_although_its_receiver_exits_as_soon_as_it_has_it)
{
    for (int round = 0; round < 10; round++) {
        start_peer(IBV_QPT_RC, post_receives, exit_on_the_first_receive);
        continue_peer();
        post_to_peer(IBV_WR_SEND, 1, 8);
        finish_client(peer->pid);
        expect(here.recv_cq, 1, IBV_WC_SUCCESS);
    }
}
