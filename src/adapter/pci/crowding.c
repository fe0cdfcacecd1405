/* Finds programs that ring in turn from one CPU. Any of this may be stale, or a lie, at no harm. */
#include "pci/crowding.h"

#include <sched.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    TURNS_ALONE_MAX = 256,
    PENALTY_TO_MOVE = 60, /* four failed spins in a row */
    STAY_NS = 10 * NS_PER_MS,
};

static uint32_t hint(_Atomic uint32_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

static void set_crowded(struct ext_doorbell_slots *slots, uint32_t cpu)
{
    uint32_t before = hint(&slots->crowded_cpu);

    if (before != cpu && before != EXT_EVERY_CPU)
        atomic_store_explicit(&slots->crowded_cpu, cpu, memory_order_relaxed);
}

void crowding_expect_packets(struct ext_doorbell_slots *slots)
{
    set_crowded(slots, EXT_EVERY_CPU);
}

void crowding_note(struct crowding *crowding, struct ext_doorbell_slots *slots,
                   uint32_t *turns_alone)
{
    uint32_t cpu = hint(&slots->program_cpu);
    struct ext_doorbell_slots **last =
        &crowding->last_ringer[cpu % ARRAY_SIZE(crowding->last_ringer)];

    if (*last && *last != slots && hint(&(*last)->program_cpu) == cpu) {
        set_crowded(slots, cpu);
        set_crowded(*last, cpu);
        *turns_alone = 0;
    } else if (++*turns_alone % TURNS_ALONE_MAX == 0) {
        set_crowded(slots, 0);
    }
    *last = slots;
}

void crowding_avoid(struct crowding *crowding, struct ext_doorbell_slots *slots,
                    const struct linger_score *score)
{
    if (likely(score->skips || score->penalty < PENALTY_TO_MOVE))
        return;
    uint32_t cpu = (uint32_t)sched_getcpu();
    uint64_t now = clock_now_ns();
    cpu_set_t allowed, others;

    if (hint(&slots->program_cpu) != cpu + 1 || now - crowding->moved_ns < STAY_NS ||
        sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return;
    crowding->moved_ns = now;
    others = allowed;
    CPU_CLR(cpu, &others);
    if (sched_setaffinity(0, sizeof(others), &others) == 0)
        sched_setaffinity(0, sizeof(allowed), &allowed);
}

void crowding_forget(struct crowding *crowding, const struct ext_doorbell_slots *slots)
{
    for (size_t i = 0; i < ARRAY_SIZE(crowding->last_ringer); i++) {
        if (crowding->last_ringer[i] == slots)
            crowding->last_ringer[i] = NULL;
    }
}
