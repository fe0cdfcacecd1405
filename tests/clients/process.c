/* What an ordinary program may do with its own process while it uses the device. */
#include <dlfcn.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "victim.h"

TEST_FIXTURE(NULL, destroy_all);

/* The connection works, and so does everything made from now on. */
static void assert_all_works(void)
{
    assert_unharmed();
    connect_rc();
    succeed(work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE));
    assert_delivered(MEMORY_SIZE);
}

static void use_the_responder(void)
{
    struct ibv_wc wc;

    try_receive(there.qp, 1, segment(&there, 0, 8));
    try_post(there.qp, work(IBV_WR_RDMA_WRITE, 1, 0));
    ibv_req_notify_cq(there.recv_cq, 0);
    ck_assert_int_eq(ibv_poll_cq(there.recv_cq, 1, &wc), 0);
}

static void close_the_device(void)
{
    assert_done(ibv_close_device(here.context) || ibv_close_device(there.context));
}

static void open_the_device(void)
{
    connect_rc();
    assert_connection_works();
}

static void destroy_the_responder(void)
{
    assert_done(destroy(there.qp) || destroy(there.mr) || destroy(there.recv_cq));
}

static void (*const children[])(void) = {NULL, close_the_device, destroy_the_responder,
                                         use_the_responder, open_the_device};

TEST_EACH(traffic_goes_on_through_forks_whatever_the_children_do, children)
{
    connect_rc();
    start_traffic(&here.qp, 1, work(IBV_WR_RDMA_WRITE, 0, MEMORY_SIZE));
    for (int round = 0; round < 8; round++) {
        pid_t child = check_fork();

        if (!child) {
            if (children[_i])
                children[_i]();
            exit(0);
        }
        finish_client(child);
        await_traffic();
    }
    end_traffic();
    assert_delivered(MEMORY_SIZE);
    ck_assert(!is_readable(here.context->async_fd, 0) && !is_readable(there.context->async_fd, 0));
}

TEST(traffic_goes_on_through_a_large_registration)
{
    const size_t size = 128 << 20;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    connect_rc();
    start_traffic(&here.qp, 1, work(IBV_WR_RDMA_WRITE, 0, MEMORY_SIZE));
    assert_done(destroy(make_mr(there.pd, memory, size, READ_WRITE)));
    assert_done(munmap(memory, size));
    await_traffic();
    end_traffic();
    assert_delivered(MEMORY_SIZE);
}

static pthread_t main_thread;

static void *go_on_alone(void *unused UNUSED)
{
    assert_done(pthread_join(main_thread, NULL));
    assert_all_works();
    destroy_all();
    exit(0);
}

static void leave_a_thread(void)
{
    pthread_t thread;

    main_thread = pthread_self();
    assert_done(pthread_create(&thread, NULL, go_on_alone, NULL));
    pthread_exit(NULL);
}

TEST(the_main_thread_may_exit)
{
    connect_rc();
    finish_client(start_client(leave_a_thread));
}

static void exit_twice(void)
{
    ck_assert_msg(dlopen("$ORIGIN/libsecond-exit.so", RTLD_NOW), "%s", dlerror());
    exit(0);
}

/* rping's event thread may read its freed channel while the main thread exits, and exit too. */
TEST(a_second_exit_does_not_overtake_the_first)
{
    connect_rc();
    finish_client(start_client(exit_twice));
}

TEST(a_program_need_not_be_dumpable)
{
    connect_rc();
    assert_done(prctl(PR_SET_DUMPABLE, 0));
    assert_all_works();
    ck_assert_int_eq(prctl(PR_GET_DUMPABLE), 0);
}

static const size_t lengths[] = {1, 8, 64, PAGE};

TEST_EACH(a_receive_lands_although_nobody_polls_for_it, lengths)
{
    connect_rc();
    receive(1, lengths[_i]);
    succeed(work(IBV_WR_SEND, 1, lengths[_i]));
    assert_delivered(lengths[_i]);
}

/* From now on a call that would name a tracer, trace or move a thread kills the process. */
static void forbid_meddling(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_sched_setaffinity, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_prctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, PR_SET_PTRACER, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };

    assert_done(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    assert_done(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_SIZE(rules), rules}));
}

TEST_WITH(no_tracer_is_named_and_no_thread_moved_whether_pinned_or_not, 2, TEST_DEFAULT_SECONDS)
{
    cpu_set_t chosen, now;
    glob_t threads;

    CPU_ZERO(&chosen);
    CPU_SET(sched_getcpu(), &chosen);
    assert_done(_i ? sched_setaffinity(0, sizeof(chosen), &chosen)
                   : sched_getaffinity(0, sizeof(chosen), &chosen));
    forbid_meddling();
    connect_rc();
    start_traffic(&here.qp, 1, work(IBV_WR_RDMA_WRITE, 0, PAGE));
    for (int round = 0; round < 50; round++)
        await_traffic();
    assert_done(glob("/proc/self/task/*", 0, NULL, &threads));
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        pid_t thread = (pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);

        assert_done(sched_getaffinity(thread, sizeof(now), &now));
        ck_assert(CPU_EQUAL(&now, &chosen));
    }
    globfree(&threads);
    end_traffic();
}

TEST(control_calls_are_served_while_many_queue_pairs_never_rest)
{
    static struct ibv_qp *qps[2048];

    open_ends();
    here.send_cq = make_cq(here.context, 2 * ARRAY_SIZE(qps), NULL);
    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        qps[i] = add_qp(&here, IBV_QPT_RC);
        raise_to(qps[i], IBV_QPS_RTS, qps[i]->qp_num);
    }
    struct work request = keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)here.memory + MEMORY_SIZE / 2,
                                     here.mr->rkey, MEMORY_SIZE / 4);

    start_traffic(qps, ARRAY_SIZE(qps), request);
    for (int round = 0; round < 20; round++) {
        struct end *end = round % 2 ? &here : &there;

        assert_done(destroy(make_pd(end->context)));
        assert_done(destroy(make_mr(end->pd, end->memory, PAGE, READ_WRITE)));
        assert_done(destroy(add_qp(end, IBV_QPT_RC)));
    }
    await_traffic();
    end_traffic();
}

static _Thread_local void (*while_away)(void);

/* Takes the place of the C library's, so that a peer can act during a yield. */
__attribute__((visibility("default"))) int sched_yield(void)
{
    void (*act)(void) = while_away;

    while_away = NULL;
    if (act)
        act();
    return (int)syscall(SYS_sched_yield);
}

static void send_and_see_it_land(void)
{
    succeed(work(IBV_WR_SEND, 1, 8));
}

TEST(a_poll_that_yields_returns_what_completed_meanwhile)
{
    struct ibv_wc wc;
    int count = 0;

    connect_rc();
    receive(7, 8);
    while_away = send_and_see_it_land;
    while (while_away)
        count = ibv_poll_cq(there.recv_cq, 1, &wc);
    ck_assert_int_eq(count, 1);
    ck_assert_uint_eq(wc.wr_id, 7);
}
