/* Posting, arming and polling make no system call but those that wake the adapter. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

#define ROUNDS 500

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS_EQUAL_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)

/* Allows the test's own yielding, the return from a signal, and checking and writing an eventfd. */
static struct sock_filter filter[] = {
    LOAD(nr),
    UNLESS_EQUAL_SKIP(SYS_sched_yield, 1),
    RETURN(SECCOMP_RET_ALLOW),
    UNLESS_EQUAL_SKIP(SYS_rt_sigreturn, 1),
    RETURN(SECCOMP_RET_ALLOW),
    UNLESS_EQUAL_SKIP(SYS_fcntl, 4),
    LOAD(args[1]),
    UNLESS_EQUAL_SKIP(F_GETSIG, 1),
    RETURN(SECCOMP_RET_ALLOW),
    RETURN(SECCOMP_RET_TRAP),
    UNLESS_EQUAL_SKIP(SYS_write, 3),
    LOAD(args[2]),
    UNLESS_EQUAL_SKIP(8, 1),
    RETURN(SECCOMP_RET_ALLOW),
    RETURN(SECCOMP_RET_TRAP),
};

static atomic_int forbidden_call = -1, failures;
static atomic_bool finished;

static void note_call(int number, siginfo_t *call, void *context)
{
    (void)number, (void)context;
    forbidden_call = call->si_syscall;
}

static void complete(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    while (!ibv_poll_cq(cq, 1, &wc))
        sched_yield();
    failures += wc.status != IBV_WC_SUCCESS;
}

/* It never returns, since a thread cannot end without system calls. */
static void *work_under_filter(void *unused)
{
    const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
    struct sock_fprog program = {sizeof(filter) / sizeof(filter[0]), filter};
    struct ibv_sge sge = segment(&there, 0, PAGE);
    struct ibv_recv_wr slot = {.sg_list = &sge, .num_sge = 1}, *refused_slot;
    struct ibv_send_wr *refused;

    failures += prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    for (int round = 0; round < ROUNDS; round++) {
        struct work request = work(opcodes[round % 3], round, PAGE);

        if (round % 3 == 0)
            failures += ibv_post_recv(there.qp, &slot, &refused_slot) != 0;
        failures += ibv_req_notify_cq(here.recv_cq, 0) != 0;
        failures += ibv_post_send(here.qp, chain(&request, 1), &refused) != 0;
        complete(here.send_cq);
        if (round % 3 == 0)
            complete(there.recv_cq);
    }
    finished = true;
    while (finished)
        sched_yield();
    return unused;
}

TEST(posting_and_polling_make_no_system_call_but_to_wake_the_adapter)
{
    struct sigaction action = {.sa_sigaction = note_call, .sa_flags = SA_SIGINFO};
    pthread_t thread;

    assert_done(sigaction(SIGSYS, &action, NULL));
    assert_done(pthread_create(&thread, NULL, work_under_filter, NULL));
    assert_done(pthread_detach(thread));
    wait_for(finished || forbidden_call >= 0);
    ck_assert_int_eq(forbidden_call, -1);
    ck_assert_int_eq(failures, 0);
    assert_delivered(PAGE);
}
