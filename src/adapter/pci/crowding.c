/* Finds programs that ring in turn from one CPU. Any of this may be stale, or a lie, at no harm. */
#include "pci/crowding.h"

#include "base/macros.h"

enum {
    TURNS_ALONE_MAX = 256,
};

static uint32_t hint(_Atomic uint32_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

static void set_crowded(struct ext_doorbell_slots *slots, uint32_t cpu)
{
    if (hint(&slots->crowded_cpu) != cpu)
        atomic_store_explicit(&slots->crowded_cpu, cpu, memory_order_relaxed);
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

void crowding_forget(struct crowding *crowding, const struct ext_doorbell_slots *slots)
{
    for (size_t i = 0; i < ARRAY_SIZE(crowding->last_ringer); i++) {
        if (crowding->last_ringer[i] == slots)
            crowding->last_ringer[i] = NULL;
    }
}
