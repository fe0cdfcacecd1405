/* Writes an order for a copier, and waits for it or takes it back. */
#include "memory/copier.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "base/futex.h"
#include "memory/batch.h"
#include "memory/thread_state.h"

enum {
    LOOK_NS = 2 * NS_PER_MS, /* an order not taken by then is taken back */
    LOOKS_BEFORE_WITHDRAWING = 10,
    LOOKS_MAX = 5000,
    SCATTER_PIECES_MIN = 20,
    REST_NS = 20 * NS_PER_MS,
    REST_AFTER_REFUSAL_NS = NS_PER_S, /* as where Yama forbids programs each other's memory */
};

/* One of the struct's bytes, where its program has it. */
#define BYTE_OF(copier, member)                                                                    \
    ((struct iovec){dma_pointer((copier)->address + offsetof(struct ext_copier, member)), 1})

bool copier_anchor(const struct dma_process *process, struct iovec *piece)
{
    if (!process->copier || !process->copier->address)
        return false;
    *piece = BYTE_OF(process->copier, anchor);
    return true;
}

static bool shares_our_pids(const struct ext_copier *copier)
{
    static struct stat ours;

    return (ours.st_ino || stat("/proc/self/ns/pid", &ours) == 0) &&
           copier->pid_namespace == ours.st_ino;
}

/* Returns the number of bytes that the moves hold. */
static size_t write_order(struct ext_copier *own, const struct ext_copier *other, bool writes,
                          const struct dma_move *moves, unsigned count)
{
    struct iovec *ours = own->own, *theirs = own->other;
    uint64_t theirs_end = 0;
    size_t bytes = 0;

    *ours++ = BYTE_OF(own, anchor);
    *theirs++ = BYTE_OF(other, anchor);
    for (const struct dma_move *move = moves; move < moves + count; move++) {
        uint64_t here = writes ? move->from : move->to, there = writes ? move->to : move->from;
        uint32_t body = move->length - move->tail;

        *ours++ = (struct iovec){dma_pointer(here), body};
        if (move->tail)
            *ours++ = (struct iovec){dma_pointer(here + body), move->tail};
        if (bytes && there == theirs_end)
            theirs[-1].iov_len += move->length;
        else
            *theirs++ = (struct iovec){dma_pointer(there), move->length};
        theirs_end = there + move->length;
        bytes += move->length;
    }
    *ours++ = writes ? BYTE_OF(own, anchor) : BYTE_OF(own, receipt);
    *theirs++ = writes ? BYTE_OF(other, receipt) : BYTE_OF(other, anchor);
    own->own_count = (uint32_t)(ours - own->own);
    own->other_count = (uint32_t)(theirs - own->other);
    own->writes = writes;
    return bytes;
}

/* A thread that is stopped or dead is not inside the call, and can no longer begin it. */
static bool withdraw(const struct dma_process *process)
{
    process->copier->own[0].iov_base = NULL;
    atomic_thread_fence(memory_order_seq_cst);
    return strchr("TtZX", thread_state(process->pid, (pid_t)process->copier->thread));
}

/* Returns the call's result, 0 if it was never made, or -ETIMEDOUT. */
static int64_t await_order(const struct dma_process *process, _Atomic uint8_t *receipt)
{
    struct ext_copier *copier = process->copier;
    uint64_t next_look = clock_now_ns() + LOOK_NS;

    for (unsigned looks = 0; looks < LOOKS_MAX;) {
        uint32_t state = atomic_load(&copier->state);
        uint64_t now = clock_now_ns();

        if (state == EXT_COPIER_IDLE)
            return copier->result;
        if (now < next_look) {
            futex_wait(&copier->state, state, next_look - now);
            continue;
        }
        next_look = now + LOOK_NS;
        if (atomic_load(receipt) ||
            futex_change(&copier->state, EXT_COPIER_ORDERED, EXT_COPIER_IDLE) ||
            (++looks > LOOKS_BEFORE_WITHDRAWING && withdraw(process)))
            return 0;
    }
    return -ETIMEDOUT;
}

static bool takes_orders(const struct dma_process *process)
{
    struct iovec anchor;

    return !process->gone && copier_anchor(process, &anchor) &&
           atomic_load(&process->copier->state) == EXT_COPIER_IDLE &&
           shares_our_pids(process->copier) && clock_now_ns() >= process->copier_resting_ns;
}

/* We sleep while it works, so our core is free, and handing that over needs no interrupt. */
static void bring_here(struct dma_process *process)
{
    pid_t thread = (pid_t)process->copier->thread;
    int cpu = sched_getcpu();
    cpu_set_t only;

    if (process->copier_cpu == cpu + 1 || cpu < 0 || tgkill(process->pid, thread, 0) < 0)
        return;
    process->copier_cpu = cpu + 1;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(thread, sizeof(only), &only);
}

/* Gives the order that has been written, whose first and last bytes are not among its `bytes`. */
static ssize_t give_order(struct dma_process *own, const struct dma_process *other,
                          _Atomic uint8_t *receipt, size_t bytes)
{
    own->copier->pid = (uint32_t)other->pid;
    own->copier->result = 0;
    atomic_store(receipt, 0);
    bring_here(own);
    if (!futex_change(&own->copier->state, EXT_COPIER_IDLE, EXT_COPIER_ORDERED))
        return 0;
    int64_t result = await_order(own, receipt);

    if (atomic_load(receipt))
        return (ssize_t)bytes;
    own->copier_resting_ns = clock_now_ns() + (result == -EPERM ? REST_AFTER_REFUSAL_NS : REST_NS);
    if (result == -ETIMEDOUT)
        return own->gone = -ETIMEDOUT;
    return result > 0 ? (ssize_t)MIN((uint64_t)result - 1, bytes) : 0;
}

ssize_t copier_move(struct dma_process *source, struct dma_process *sink, bool by_source,
                    const struct dma_move *moves, unsigned count)
{
    struct dma_process *own = by_source ? source : sink, *other = by_source ? sink : source;
    struct iovec anchor;

    if (!takes_orders(own) || other->gone || !copier_anchor(other, &anchor))
        return 0;
    return give_order(own, other, &sink->copier->receipt,
                      write_order(own->copier, other->copier, by_source, moves, count));
}

ssize_t copier_scatter(struct dma_process *process, const struct iovec *ours,
                       const struct iovec *theirs, unsigned theirs_count, size_t bytes)
{
    struct ext_copier *copier = process->copier;

    if (theirs_count < SCATTER_PIECES_MIN || bytes + 2 > EXT_COPIER_STAGE_BYTES ||
        !takes_orders(process))
        return 0;
    struct iovec *own = copier->own;
    uint8_t *staged = copier->stage;

    *own++ = BYTE_OF(copier, anchor);
    *staged++ = 1;
    for (const struct iovec *place = theirs; place < theirs + theirs_count; place++) {
        for (size_t at = 0; at < place->iov_len; at += ours++->iov_len) {
            *own++ = (struct iovec){dma_pointer((uintptr_t)place->iov_base + at), ours->iov_len};
            staged = mempcpy(staged, ours->iov_base, ours->iov_len);
        }
    }
    *own++ = BYTE_OF(copier, receipt);
    *staged = 1;
    copier->other[0] = (struct iovec){BYTE_OF(copier, stage).iov_base, bytes + 2};
    copier->own_count = (uint32_t)(own - copier->own);
    copier->other_count = 1;
    copier->writes = false;
    return give_order(process, process, &copier->receipt, bytes);
}
