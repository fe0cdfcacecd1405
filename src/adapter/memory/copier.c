/* Writes an order for a copier, and waits for it or takes it back. */
#include "memory/copier.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/futex.h"
#include "memory/batch.h"
#include "memory/thread_state.h"

enum {
    LOOK_NS = 2 * NS_PER_MS, /* an order not taken by then is taken back */
    LOOKS_BEFORE_WITHDRAWING = 10,
    LOOKS_MAX = 5000,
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
    own->result = 0;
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

ssize_t copier_move(struct dma_process *source, struct dma_process *sink, bool by_source,
                    const struct dma_move *moves, unsigned count)
{
    struct dma_process *own = by_source ? source : sink, *other = by_source ? sink : source;
    struct iovec anchor;

    if (own->gone || other->gone || !copier_anchor(own, &anchor) ||
        !copier_anchor(other, &anchor) || atomic_load(&own->copier->state) != EXT_COPIER_IDLE ||
        !shares_our_pids(own->copier) || clock_now_ns() < own->copier_resting_ns)
        return 0;
    size_t bytes = write_order(own->copier, other->copier, by_source, moves, count);

    own->copier->pid = (uint32_t)other->pid;
    atomic_store(&sink->copier->receipt, 0);
    if (!futex_change(&own->copier->state, EXT_COPIER_IDLE, EXT_COPIER_ORDERED))
        return 0;
    int64_t result = await_order(own, &sink->copier->receipt);

    if (atomic_load(&sink->copier->receipt))
        return (ssize_t)bytes;
    own->copier_resting_ns = clock_now_ns() + (result == -EPERM ? REST_AFTER_REFUSAL_NS : REST_NS);
    if (result == -ETIMEDOUT)
        return own->gone = -ETIMEDOUT;
    return result > 0 ? (ssize_t)MIN((uint64_t)result - 1, bytes) : 0;
}
