/* Every access to a region's bytes, each under a guard. */
#include "engine/queue/memory.h"

#include <stdatomic.h>

#include "base/guard.h"
#include "base/macros.h"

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
                                        : (uint8_t *)memory->base + offset;
        size_t tail = access == MEMORY_WRITE_LAST
                          ? MIN(part, ((uintptr_t)there + part - 1) % sizeof(uint64_t) + 1)
                          : 0;
        struct copy copy = {writing ? there : bytes, writing ? bytes : there, part - tail, tail};

        if (!there || !guard_call(copy_tail_last, &copy))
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
        done = guard_call(update_word, &update);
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
