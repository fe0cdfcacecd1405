/* Sleeps until the adapter gives an order, and passes that to the kernel. */
#include "copier/copier.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/futex.h"
#include "base/scheduler.h"
#include "base/thread.h"

void *copier_unlikely_address(void)
{
    /* Between where executables and libraries go, in 47 bits. A kernel with fewer ignores it. */
    static const uint64_t first = 0x600000000000, spread = 0x0fffffe00000;
    uint64_t random = clock_now_ns() << 21;

    (void)!getrandom(&random, sizeof(random), GRND_NONBLOCK);
    return (void *)(uintptr_t)(first + (random & spread)); // NOLINT(performance-no-int-to-ptr)
}

static void carry_out(struct ext_copier *order)
{
    long moved =
        syscall(order->writes ? SYS_process_vm_writev : SYS_process_vm_readv, (long)order->pid,
                order->own, (long)order->own_count, order->other, (long)order->other_count, 0L);

    order->result = moved < 0 ? -errno : moved;
}

static void *run(void *argument)
{
    struct ext_copier *shared = argument;

    shared->thread = (uint32_t)gettid();
    scheduler_ask_for_short_slices();
    for (uint32_t state; (state = atomic_load(&shared->state)) != EXT_COPIER_ABSENT;) {
        if (state != EXT_COPIER_ORDERED) {
            futex_wait(&shared->state, state, 0);
        } else if (atomic_compare_exchange_strong(&shared->state, &state, EXT_COPIER_COPYING)) {
            carry_out(shared);
            futex_change(&shared->state, EXT_COPIER_COPYING, EXT_COPIER_IDLE);
        }
    }
    return NULL;
}

void copier_start(struct copier *copier, struct ext_copier *shared)
{
    struct stat pids;

    copier->shared = shared;
    shared->anchor = 1;
    shared->address = (uintptr_t)shared;
    if (stat("/proc/self/ns/pid", &pids) < 0)
        return;
    shared->pid_namespace = pids.st_ino;
    shared->state = EXT_COPIER_IDLE;
    copier->running = thread_start(&copier->thread, "rnic-copier", run, shared) == 0;
    if (!copier->running)
        shared->state = EXT_COPIER_ABSENT;
}

void copier_stop(struct copier *copier)
{
    if (!copier->running)
        return;
    copier->running = false;
    atomic_store(&copier->shared->state, EXT_COPIER_ABSENT);
    futex_wake(&copier->shared->state);
    pthread_join(copier->thread, NULL);
}
