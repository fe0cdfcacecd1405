/* A process that is given a dead client's pid, before the daemon has heard of the death. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "victim.h"

TEST_FIXTURE(open_ends, destroy_all);

static const size_t lengths[] = {8, MEMORY_SIZE};

static struct {
    uint32_t parent_qp, child_qp, rkey;
} * meeting;

/* Made before the forks, so that the client and its successor have it at one address. */
static uint8_t *target;

static void offer_memory(void)
{
    struct ibv_qp *qp = add_qp(&there, IBV_QPT_RC);
    struct ibv_mr *mr = make_mr(there.pd, target, MEMORY_SIZE, READ_WRITE);

    raise_to(qp, IBV_QPS_RTS, meeting->parent_qp);
    meeting->child_qp = qp->qp_num;
    meeting->rkey = mr->rkey;
    stop_here();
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
    meeting = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    target = make_memory(MEMORY_SIZE);
    here.qp = add_qp(&here, IBV_QPT_RC);
    meeting->parent_qp = here.qp->qp_num;

    pid_t child = start_client(offer_memory);

    await_stop(child);
    path.timeout = 12;
    raise_to(here.qp, IBV_QPS_RTS, meeting->child_qp);

    struct work write =
        keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)target, meeting->rkey, lengths[_i]);

    succeed(write);
    assert_done(kill(pid_from("DAEMON_PID"), SIGSTOP));
    kill_client(child);
    start_successor(child);
    post(write);

    enum ibv_wc_status status = next_completion(here.send_cq).status;

    assert_done(kill(pid_from("DAEMON_PID"), SIGCONT));
    assert_done(kill(child, SIGCONT));
    ck_assert_int_eq(status, IBV_WC_RETRY_EXC_ERR);
    finish_client(child);
}
