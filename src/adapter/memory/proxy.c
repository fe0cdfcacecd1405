/*
 * A page behind FUSE may never arrive, and whoever touches it sleeps until it does. Only a fatal
 * signal ends that sleep, or at least keeps the copy from being made late. So the proxy is a
 * process, which can be killed alone, that shares our memory and descriptors. A thread that only
 * waits to reap it lends it a stack and an errno.
 */
#include "memory/proxy.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/futex.h"
#include "base/log.h"
#include "loop/pinning.h"
#include "memory/patience.h"
#include "memory/thread_state.h"

enum {
    STACK_BYTES = 64 * 1024,
    LOOK_NS = 2 * NS_PER_MS,
};

enum state {
    STARTING,
    IDLE,
    BUSY,
    ENDED,
};

struct proxy {
    _Atomic uint32_t state;
    _Atomic uint32_t holders; /* the adapter and the reaping thread */
    pid_t parent, pid;
    const struct proxy_job *job;
    ssize_t result;
};

static struct proxy *current;

/* Not preadv(): a cancellation point would write to the lending thread's state. */
static ssize_t carry_out(const struct proxy_job *job)
{
    const struct iovec *ours = job->ours;
    ssize_t total = 0;

    for (unsigned i = 0; i < job->theirs_count; i++) {
        uint64_t offset = (uintptr_t)job->theirs[i].iov_base;
        size_t length = job->theirs[i].iov_len, count = 0;

        for (size_t covered = 0; covered < length; count++)
            covered += ours[count].iov_len;
        ssize_t moved = syscall(job->writes ? SYS_pwritev : SYS_preadv, job->fd, ours, count,
                                (unsigned long)offset, (unsigned long)(offset >> 32));

        if (moved < 0)
            return total ? total : -errno;
        if (!moved) /* /proc/PID/mem ends when its process exits or executes another program */
            return -ESRCH;
        total += moved;
        if ((size_t)moved < length)
            break;
        ours += count;
    }
    return total;
}

static int serve(void *argument)
{
    struct proxy *proxy = argument;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "rnic-proxy");
    if (getppid() != proxy->parent)
        return 0;
    proxy->pid = getpid();
    for (uint32_t state = STARTING; futex_change(&proxy->state, state, IDLE); state = BUSY) {
        while (atomic_load(&proxy->state) == IDLE)
            futex_wait(&proxy->state, IDLE, 0);
        proxy->result = carry_out(proxy->job);
    }
    return 0;
}

static void let_go(struct proxy *proxy)
{
    if (atomic_fetch_sub(&proxy->holders, 1) == 1)
        free(proxy);
}

static void *lend_thread(void *argument)
{
    struct proxy *proxy = argument;
    _Alignas(64) char stack[STACK_BYTES];
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pid_t pid = clone(serve, stack + sizeof(stack), CLONE_VM | CLONE_FILES, proxy);

    if (pid > 0)
        waitpid(pid, NULL, __WALL);
    atomic_store(&proxy->state, ENDED);
    futex_wake(&proxy->state);
    let_go(proxy);
    return NULL;
}

static struct proxy *start(void)
{
    struct proxy *proxy = calloc(1, sizeof(*proxy));
    pthread_t thread;

    if (!proxy)
        return NULL;
    proxy->holders = 2;
    proxy->parent = getpid();
    if (pinning_start_thread(&thread, lend_thread, proxy)) {
        free(proxy);
        return NULL;
    }
    pthread_detach(thread);
    while (atomic_load(&proxy->state) == STARTING)
        futex_wait(&proxy->state, STARTING, 0);
    return proxy;
}

/* Returns the state once the job is over, or the proxy is seen asleep. */
static uint32_t await_sleep(struct proxy *proxy)
{
    do
        futex_wait(&proxy->state, BUSY, LOOK_NS);
    while (atomic_load(&proxy->state) == BUSY && thread_state(proxy->pid, proxy->pid) == 'R');
    return atomic_load(&proxy->state);
}

/* Time that the proxy spends running, or ready to run, does not count against the user. */
static uint32_t await_job(struct proxy *proxy)
{
    uint32_t state = await_sleep(proxy);
    struct stat file = {0};

    if (likely(state != BUSY))
        return state;
    fstat(proxy->job->fd, &file);
    uint64_t patience = patience_left(file.st_uid, clock_now_ns()), waited = LOOK_NS;

    for (; waited < patience && (state = await_sleep(proxy)) == BUSY; waited += LOOK_NS)
        continue;
    patience_spend(file.st_uid, waited, clock_now_ns());
    if (state == BUSY)
        log_warning("gave up memory of user %u, whose pages did not arrive in %u ms", file.st_uid,
                    (unsigned)(waited / NS_PER_MS));
    return state;
}

static void retire(void)
{
    let_go(current);
    current = NULL;
}

ssize_t proxy_copy(const struct proxy_job *job)
{
    if (current && atomic_load(&current->state) == ENDED)
        retire();
    if (!current && !(current = start()))
        return -ENOMEM;
    current->job = job;
    uint32_t state = futex_change(&current->state, IDLE, BUSY) ? await_job(current) : ENDED;

    if (state == IDLE)
        return current->result;
    if (state == BUSY) {
        kill(current->pid, SIGKILL);
        /* If it stays asleep, the kernel sees the signal before it copies another page. */
        await_sleep(current);
    }
    retire();
    return state == BUSY ? -ETIMEDOUT : -ENOMEM;
}
