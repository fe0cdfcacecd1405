/* Every access to a region's bytes, each under a guard. */
#include "engine/queue/memory.h"

#include <stdatomic.h>
#include <string.h>

#include "base/guard.h"
#include "base/macros.h"

struct copy {
    uint8_t *to;
    const uint8_t *from;
    size_t length;
};

static void copy_plainly(void *argument)
{
    const struct copy *copy = argument;

    guard_memcpy(copy->to, copy->from, copy->length);
}

/* memcpy() may store its last bytes first. Pairs with the program's load of the word it polls. */
static void copy_tail_last(void *argument)
{
    const struct copy *copy = argument;
    size_t tail =
        MIN(copy->length, ((uintptr_t)copy->to + copy->length - 1) % sizeof(uint64_t) + 1);
    size_t body = copy->length - tail;

    if (body)
        guard_memcpy(copy->to, copy->from, body);
    atomic_thread_fence(memory_order_release);
    guard_memcpy(copy->to + body, copy->from + body, tail);
}

static bool copy_pieces(const struct memory *memory, uint64_t offset, uint8_t *bytes, size_t length,
                        bool writing, bool ends_message)
{
    for (uint64_t part; length; offset += part, bytes += part, length -= part) {
        part = length;
        uint8_t *there = memory->locate ? memory->locate(memory->base, offset, &part, writing)
                                        : (uint8_t *)memory->base + offset;
        struct copy copy = {writing ? there : bytes, writing ? bytes : there, part};

        if (!there ||
            !guard_call(ends_message && part == length ? copy_tail_last : copy_plainly, &copy))
            return false;
    }
    return true;
}

bool memory_read(const struct memory *memory, uint64_t offset, void *to, size_t length)
{
    return copy_pieces(memory, offset, to, length, false, false);
}

bool memory_write(const struct memory *memory, uint64_t offset, const void *from, size_t length,
                  bool ends_message)
{
    return copy_pieces(memory, offset, (uint8_t *)from, length, true, ends_message);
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
        done = memory_read(memory, offset, (void *)&copy, sizeof(copy)) &&
               guard_call(update_word, &update) &&
               memory_write(memory, offset, (void *)&copy, sizeof(copy), true);
    }
    *original = update.original;
    return done;
}
