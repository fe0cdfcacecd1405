/* A process that is given a dead client's pid, before the daemon has heard of the death. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "victim.h"

TEST_FIXTURE(open_ends, destroy_all);

static const size_t lengths[] = {8, MEMORY_SIZE};

/* Made before the forks, so that the client and its successor have it at one address. */
static uint8_t *target;

static void offer_memory(void)
{
    there.memory = target;
    there.mr = make_mr(there.pd, target, MEMORY_SIZE, READ_WRITE);
}

/* It stops, and once continued fails unless its copy of the target is untouched. */
static void start_successor(pid_t pid)
{
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

    if (!child) {
        kill(pid, SIGSTOP);
        _exit(!is_zero(target, MEMORY_SIZE));
    }
    ck_assert_int_eq(child, pid);
    await_stop(pid);
}

/* It needs a pid namespace of its own. */
TEST_EACH(a_dead_clients_key_does_not_reach_the_next_process_with_its_pid, lengths)
{
    target = make_memory(MEMORY_SIZE);
    start_peer(IBV_QPT_RC, offer_memory, stay_idle);
    continue_peer();
    post_to_peer(IBV_WR_RDMA_WRITE, 1, lengths[_i]);
    expect(here.recv_cq, 1, IBV_WC_SUCCESS);
    assert_done(kill(pid_from("DAEMON_PID"), SIGSTOP));
    kill_client(peer->pid);
    start_successor(peer->pid);
    post_to_peer(IBV_WR_RDMA_WRITE, 2, lengths[_i]);

    enum ibv_wc_status status = next_completion(here.recv_cq).status;

    assert_done(kill(pid_from("DAEMON_PID"), SIGCONT));
    continue_peer();
    ck_assert_int_eq(status, IBV_WC_RETRY_EXC_ERR);
    finish_client(peer->pid);
}
