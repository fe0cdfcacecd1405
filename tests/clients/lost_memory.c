/* Clients whose registered memory goes away, or whose process stops. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "victim.h"

TEST_FIXTURE(connect_rc, destroy_all);

static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

static void use_lost_memory(void)
{
    for (int trial = 0; trial < 3 * 2 * LOSSES; trial++) {
        connect_rc();
        lose_memory(trial / 3 % 2 ? &here : &there, trial / 6);
        receive(1, 4 * PAGE);
        post(work(opcodes[trial % 3], 1, 4 * PAGE));

        enum ibv_wc_status status = next_completion(here.send_cq).status;

        ck_assert_msg(status != IBV_WC_SUCCESS, "trial %d succeeded", trial);
    }
}

TEST(a_transfer_through_vanished_memory_fails_and_harms_no_other_client)
{
    finish_client(start_client(use_lost_memory));
    assert_unharmed();
}

static void stop_with_work_outstanding(void)
{
    assert_done(ibv_req_notify_cq(here.send_cq, 0));
    for (int id = 0; id < QUEUE_DEPTH; id++)
        post(work(IBV_WR_RDMA_WRITE, id, MEMORY_SIZE));
    stop_here();
    for (int id = 0; id < QUEUE_DEPTH; id++)
        expect_sent(id);
    assert_delivered(MEMORY_SIZE);
}

TEST(a_stopped_client_holds_up_no_other_and_goes_on_afterwards)
{
    pid_t child = start_client(stop_with_work_outstanding);

    await_stop(child);
    assert_unharmed();
    assert_done(kill(child, SIGCONT));
    finish_client(child);
}

static void execute_after_a_write(void)
{
    wait_for(peer->step);
    /* A grandchild keeps every descriptor open, so that closing tells the daemon nothing. */
    if (!fork())
        pause();
    execlp("sh", "sh", "-c", "kill -STOP $$", NULL);
}

TEST(a_key_does_not_reach_the_program_that_its_owner_executes)
{
    start_peer(IBV_QPT_RC, NULL, execute_after_a_write);
    continue_peer();
    post_to_peer(IBV_WR_RDMA_WRITE, 1, PAGE);
    expect(here.recv_cq, 1, IBV_WC_SUCCESS);
    peer->step++;
    await_stop(peer->pid);
    post_to_peer(IBV_WR_RDMA_WRITE, 2, PAGE);
    expect(here.recv_cq, 2, IBV_WC_RETRY_EXC_ERR);
    kill_client(peer->pid);
}

static void fork_and_stop(void)
{
    if (!fork())
        pause();
    stop_here();
}

static int count_contexts(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command. */
    return WEXITSTATUS(system("exit $(rnicctl -j resource show ctx | jq length)"));
}

TEST(a_killed_clients_objects_go_although_its_child_holds_the_socket)
{
    pid_t child = start_client(fork_and_stop);

    await_stop(child);
    ck_assert_int_eq(count_contexts(), 4);
    kill_client(child);
    wait_for(count_contexts() == 2);
}
