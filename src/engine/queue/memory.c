/* Every access to a region's bytes, each under a guard, and under the region's lease. */
#include "engine/queue/memory.h"

#include <errno.h>
#include <sched.h>

#include "base/guard.h"
#include "engine/queue/lease.h"

_Thread_local struct lease_user lease_user __attribute__((tls_model("initial-exec")));
atomic_bool leases_paused;

__attribute__((cold)) bool lease_has_hole(const struct lease *lease, const void *start,
                                          size_t length)
{
    /* The host waits for those that use a lease, so this thread steps out meanwhile. */
    while (leases_paused) {
        const struct lease *used = atomic_exchange(&lease_user.lease, NULL);

        while (leases_paused)
            sched_yield();
        lease_user.lease = used;
    }
    for (unsigned i = 0, count = lease->hole_count; i < count; i++) {
        if ((uintptr_t)start < lease->holes[i].end &&
            lease->holes[i].start < (uintptr_t)start + length)
            return true;
    }
    return false;
}

int memory_failure(const struct memory *memory, uint64_t offset, size_t length)
{
    return memory->lease && lease_has_hole(memory->lease, memory_address(memory, offset), length)
               ? ESTALE
               : EFAULT;
}

static inline bool touch(const struct memory *memory, const void *bytes, size_t length,
                         void (*access)(void *), void *argument)
{
    bool done = (!memory->lease || lease_enter(memory->lease, bytes, length)) &&
                guard_call(access, argument);

    lease_leave();
    return done;
}

struct copy {
    uint8_t *to;
    const uint8_t *from;
    size_t body, tail;
};

/* memcpy() may store its last bytes first. Pairs with the program's load of the word it polls. */
static void copy_tail_last(void *argument)
{
    const struct copy *copy = argument;

    if (copy->body)
        guard_memcpy(copy->to, copy->from, copy->body);
    atomic_thread_fence(memory_order_release);
    if (copy->tail)
        guard_memcpy(copy->to + copy->body, copy->from + copy->body, copy->tail);
}

bool memory_copy(const struct memory *memory, uint64_t offset, void *buffer, size_t length,
                 enum memory_access access)
{
    bool writing = access != MEMORY_READ;
    uint8_t *bytes = buffer;

    for (uint64_t part; length; offset += part, bytes += part, length -= part) {
        part = length;
        uint8_t *there = memory->locate ? memory->locate(memory->base, offset, &part, writing)
                                        : memory_address(memory, offset);
        size_t tail = access == MEMORY_WRITE_LAST
                          ? MIN(part, ((uintptr_t)there + part - 1) % sizeof(uint64_t) + 1)
                          : 0;
        struct copy copy = {writing ? there : bytes, writing ? bytes : there, part - tail, tail};

        if (!there || !touch(memory, there, part, copy_tail_last, &copy))
            return false;
    }
    return true;
}

struct update {
    _Atomic uint64_t *word;
    uint64_t operand;
    const uint64_t *compare;
    uint64_t original;
};

static void update_word(void *argument)
{
    struct update *update = argument;

    if (update->compare) {
        update->original = *update->compare;
        atomic_compare_exchange_strong(update->word, &update->original, update->operand);
    } else {
        update->original = atomic_fetch_add(update->word, update->operand);
    }
}

bool memory_update(const struct memory *memory, uint64_t offset, uint64_t operand,
                   const uint64_t *compare, uint64_t *original)
{
    struct update update = {memory_pointer(memory, offset, sizeof(uint64_t)), operand, compare, 0};
    _Atomic uint64_t copy;
    bool done;

    if (likely(update.word && (uintptr_t)update.word % sizeof(uint64_t) == 0)) {
        done = touch(memory, update.word, sizeof(uint64_t), update_word, &update);
    } else {
        /* A zero-based key can name a word that the processor cannot update in one step. */
        update.word = &copy;
        done = memory_copy(memory, offset, (void *)&copy, sizeof(copy), MEMORY_READ) &&
               guard_call(update_word, &update) &&
               memory_copy(memory, offset, (void *)&copy, sizeof(copy), MEMORY_WRITE_LAST);
    }
    *original = update.original;
    return done;
}
