/* Once a connection is in use, posting, arming and polling only enter the kernel to take turns. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

/* Few, since beside a busy program each yield costs a whole time slice. */
#define ROUNDS 62

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS_EQUAL_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)

#define ALLOW(call) UNLESS_EQUAL_SKIP(call, 1), RETURN(SECCOMP_RET_ALLOW)

/* Allows yielding, the return from a signal, waking, and packets on a socket that is checked first.
 * The C library reads the clock by a system call when the machine's is unstable.
 */
static struct sock_filter filter[] = {
    LOAD(nr),
    ALLOW(SYS_sched_yield),
    ALLOW(SYS_rt_sigreturn),
    ALLOW(SYS_futex),
    ALLOW(SYS_sendto),
    ALLOW(SYS_fcntl),
    ALLOW(SYS_sendmmsg),
    ALLOW(SYS_recvmmsg),
    ALLOW(SYS_epoll_ctl),
    ALLOW(SYS_clock_gettime),
    RETURN(SECCOMP_RET_TRAP),
};

static _Thread_local int allocations;

/* A sanitizer has to own the allocator, so nothing is counted under one. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    allocations++;
    return libc_malloc(size);
}

__attribute__((visibility("default"))) void *calloc(size_t nmemb, size_t size)
{
    allocations++;
    return libc_calloc(nmemb, size);
}
#endif

static atomic_int forbidden_call = -1, failures, allocated;
static atomic_bool finished;

static void note_call(int number, siginfo_t *call, void *context)
{
    (void)number, (void)context;
    if (forbidden_call < 0)
        forbidden_call = call->si_syscall;
}

static void complete(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    while (!ibv_poll_cq(cq, 1, &wc))
        sched_yield();
    failures += wc.status != IBV_WC_SUCCESS;
}

static void work_rounds(void)
{
    const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
    struct ibv_sge sge = segment(&there, 0, PAGE);
    struct ibv_recv_wr slot = {.sg_list = &sge, .num_sge = 1}, *refused_slot;
    struct ibv_send_wr *refused;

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
}

/* It never returns, since a thread cannot end without system calls. */
static void *work_under_filter(void *unused)
{
    struct sock_fprog program = {sizeof(filter) / sizeof(filter[0]), filter};

    work_rounds();
    failures += prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    allocations = 0;
    work_rounds();
    allocated = allocations;
    finished = true;
    while (finished)
        sched_yield();
    return unused;
}

TEST(posting_and_polling_allocate_nothing_and_make_no_system_call_but_to_take_turns)
{
    struct sigaction action = {.sa_sigaction = note_call, .sa_flags = SA_SIGINFO};
    pthread_t thread;

    assert_done(sigaction(SIGSYS, &action, NULL));
    assert_done(pthread_create(&thread, NULL, work_under_filter, NULL));
    assert_done(pthread_detach(thread));
    wait_for(finished || forbidden_call >= 0);
    ck_assert_int_eq(forbidden_call, -1);
    ck_assert_int_eq(allocated, 0);
    ck_assert_int_eq(failures, 0);
    assert_delivered(PAGE);
}
