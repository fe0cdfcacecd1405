/*
 * Doorbells in shared memory, which stand in for a doorbell page on the software adapter.
 *
 * A MANA doorbell register is shared by many queues, so plain memory would lose writes. Here each
 * queue has a slot of its own, which holds the register's value unchanged. Values are positions, so
 * only the latest matters: ringing never blocks and cannot overflow. A tree of bitmaps says which
 * slots changed. This belongs to the bus, and stays on when the verbs extensions are off.
 *
 * The client chooses a free slot of the right kind for each queue. The adapter trusts nothing here:
 * a value counts only as a write to the context's own doorbell page.
 *
 * Every access is sequentially consistent. The client writes a slot, marks it from leaf to root and
 * then reads `asleep`; the adapter sets `asleep` and then reads the root. One sees the other.
 *
 * Each cache line that passes between two cores costs a tenth of a message's latency. So the first
 * send queues' slots lie beside the root and need no marks, and posted receives have a root of
 * their own, which the adapter reads only when it needs one.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "extension/copier.h"

enum ext_doorbell_kind {
    EXT_DOORBELL_SQ,
    EXT_DOORBELL_RQ,
    EXT_DOORBELL_PSN,
    EXT_DOORBELL_CQ,
    EXT_DOORBELL_EQ,
    EXT_DOORBELL_KINDS,
};

enum {
    EXT_SLOTS_PER_KIND = 32768,
    EXT_SLOTS = EXT_DOORBELL_KINDS * EXT_SLOTS_PER_KIND,
    EXT_EXPRESS_SLOTS = 4,
};

/* As `crowded_cpu`: the program is to yield wherever it runs. */
#define EXT_EVERY_CPU UINT32_MAX

/* Page-aligned, in the context's arena. Starts zeroed; pages never touched cost nothing. */
struct ext_doorbell_slots {
    /* The adapter is not looking at this context. Whoever clears it writes the wake eventfd. */
    _Atomic uint32_t asleep;
    /* Hints for yielding a core. Each is a CPU's number plus 1, or 0. */
    _Atomic uint32_t adapter_cpu; /* where the adapter last woke */
    _Atomic uint32_t program_cpu; /* where the program last polled */
    _Atomic uint32_t crowded_cpu; /* where it has lately taken turns with another program */
    _Atomic uint64_t root;        /* bit n: branch[n] may be non-zero */
    _Atomic uint64_t express[EXT_EXPRESS_SLOTS]; /* stand in for the first of `value` */

    _Alignas(64) _Atomic uint64_t quiet_root;
    /* The adapter is waiting for a receive, or has some to flush. */
    _Atomic uint32_t wants_receives;

    _Alignas(64) _Atomic uint64_t branch[EXT_SLOTS / 4096]; /* bit m: leaf[64 n + m] may be set */
    _Atomic uint64_t leaf[EXT_SLOTS / 64];
    _Atomic uint64_t value[EXT_SLOTS]; /* 0: taken. No queue has id 0. */
    struct ext_copier copier;
};

/* The slot for a context's `n`th queue of a kind. */
static inline uint32_t ext_doorbell_slot(enum ext_doorbell_kind kind, uint32_t n)
{
    return (uint32_t)kind * EXT_SLOTS_PER_KIND + n;
}

static inline _Atomic uint64_t *ext_doorbell_value(struct ext_doorbell_slots *slots, uint32_t slot)
{
    return slot < EXT_EXPRESS_SLOTS ? &slots->express[slot] : &slots->value[slot];
}

static inline void ext_doorbell_mark(_Atomic uint64_t *word, uint32_t index)
{
    uint64_t bit = 1ULL << (index % 64);

    if (!(atomic_load(word) & bit))
        atomic_fetch_or(word, bit);
}

/*
 * Rings, and orders earlier writes to the queue before the ring. `urgent` is false for what can
 * wait until the adapter has other work, as a posted receive can. Returns true if the caller
 * must add 1 to the wake eventfd.
 */
static inline bool ext_doorbell_ring(struct ext_doorbell_slots *slots, uint32_t slot,
                                     uint64_t value, bool urgent)
{
    if (slot < EXT_EXPRESS_SLOTS) {
        atomic_store(&slots->express[slot], value);
    } else {
        atomic_store(&slots->value[slot], value);
        ext_doorbell_mark(&slots->leaf[slot / 64], slot);
        ext_doorbell_mark(&slots->branch[slot / 4096], slot / 64);
        if (!urgent) {
            bool receives = slot / EXT_SLOTS_PER_KIND == EXT_DOORBELL_RQ;

            ext_doorbell_mark(receives ? &slots->quiet_root : &slots->root, slot / 4096);
            if (!atomic_load(&slots->wants_receives))
                return false;
        }
        ext_doorbell_mark(&slots->root, slot / 4096);
    }
    return atomic_load(&slots->asleep) && atomic_exchange(&slots->asleep, 0);
}

typedef void ext_doorbell_handler(void *owner, enum ext_doorbell_kind kind, uint64_t value);

/* Clears a word and returns the bits that it had. A clean word's cache line is left shared. */
static inline uint64_t ext_doorbell_take(_Atomic uint64_t *word)
{
    return atomic_load(word) ? atomic_exchange(word, 0) : 0;
}

/*
 * The adapter's side: takes each changed slot once, in one bounded pass, with or without the quiet
 * ones. True if there was one.
 */
static inline bool ext_doorbell_collect(struct ext_doorbell_slots *slots, bool quiet_too,
                                        ext_doorbell_handler *handler, void *owner)
{
    uint64_t branches = ext_doorbell_take(&slots->root);
    bool found = false;

    for (uint32_t slot = 0; slot < EXT_EXPRESS_SLOTS; slot++) {
        uint64_t value = ext_doorbell_take(&slots->express[slot]);

        if (value)
            handler(owner, EXT_DOORBELL_SQ, value);
        found |= value != 0;
    }
    if (quiet_too)
        branches |= ext_doorbell_take(&slots->quiet_root);
    for (branches &= (1ULL << (EXT_SLOTS / 4096)) - 1; branches; branches &= branches - 1) {
        uint32_t branch = (uint32_t)__builtin_ctzll(branches);

        for (uint64_t leaves = ext_doorbell_take(&slots->branch[branch]); leaves;
             leaves &= leaves - 1) {
            uint32_t leaf = branch * 64 + (uint32_t)__builtin_ctzll(leaves);

            for (uint64_t rung = ext_doorbell_take(&slots->leaf[leaf]); rung; rung &= rung - 1) {
                uint32_t slot = leaf * 64 + (uint32_t)__builtin_ctzll(rung);
                uint64_t value = ext_doorbell_take(&slots->value[slot]);

                if (value)
                    handler(owner, (enum ext_doorbell_kind)(slot / EXT_SLOTS_PER_KIND), value);
                found |= value != 0;
            }
        }
    }
    return found;
}
