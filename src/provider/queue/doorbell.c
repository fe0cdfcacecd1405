/* Hands out doorbell slots, and wakes the adapter. */
#include "queue/doorbell.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint32_t registers[EXT_DOORBELL_KINDS] = {
    [EXT_DOORBELL_SQ] = MANA_DOORBELL_SQ,   [EXT_DOORBELL_RQ] = MANA_DOORBELL_RQ,
    [EXT_DOORBELL_PSN] = MANA_DOORBELL_PSN, [EXT_DOORBELL_CQ] = MANA_DOORBELL_CQ,
    [EXT_DOORBELL_EQ] = MANA_DOORBELL_EQ,
};

int doorbell_claim(struct doorbells *all, enum ext_doorbell_kind kind, struct doorbell *doorbell)
{
    uint64_t *taken = all->taken[kind];
    int error = -ENOMEM;

    if (!held_is_set(&all->wake)) {
        *doorbell = (struct doorbell){.page = all->mapping, .index = registers[kind]};
        return 0;
    }
    /* The lowest free slot, so that a context's doorbells share few cache lines. */
    pthread_mutex_lock(&all->lock);
    for (uint32_t word = 0; word < ARRAY_SIZE(all->taken[0]) && error; word++) {
        if (taken[word] == UINT64_MAX)
            continue;
        uint32_t bit = (uint32_t)__builtin_ctzll(~taken[word]);

        taken[word] |= 1ULL << bit;
        *doorbell = (struct doorbell){.slots = all->mapping,
                                      .index = ext_doorbell_slot(kind, word * 64 + bit)};
        error = 0;
    }
    pthread_mutex_unlock(&all->lock);
    return error;
}

void doorbell_cancel(const struct doorbell *doorbell)
{
    if (doorbell->slots)
        atomic_store(ext_doorbell_value(doorbell->slots, doorbell->index), 0);
}

void doorbell_release(struct doorbells *all, struct doorbell *doorbell)
{
    uint32_t n = doorbell->index % EXT_SLOTS_PER_KIND;

    if (!doorbell->slots)
        return;
    doorbell_cancel(doorbell);
    pthread_mutex_lock(&all->lock);
    all->taken[doorbell->index / EXT_SLOTS_PER_KIND][n / 64] &= ~(1ULL << (n % 64));
    pthread_mutex_unlock(&all->lock);
    doorbell->slots = NULL;
}

void doorbells_wake(const struct doorbells *all)
{
    static const uint64_t one = 1;

    /* Not write(): posting and polling are no cancellation points. */
    syscall(SYS_write, held_fd(&all->wake), &one, sizeof(one));
}

static bool hint_is(_Atomic uint32_t *hint, uint32_t value)
{
    return atomic_load_explicit(hint, memory_order_relaxed) == value;
}

bool doorbells_make_way(const struct doorbells *all, bool say_where)
{
    struct ext_doorbell_slots *slots = all->mapping;

    if (!held_is_set(&all->wake))
        return false;
    uint32_t cpu = (uint32_t)sched_getcpu() + 1;

    if (say_where && !hint_is(&slots->program_cpu, cpu))
        atomic_store_explicit(&slots->program_cpu, cpu, memory_order_relaxed);
    bool needed = hint_is(&slots->crowded_cpu, cpu) ||
                  hint_is(&slots->crowded_cpu, EXT_EVERY_CPU) ||
                  (hint_is(&slots->adapter_cpu, cpu) && hint_is(&slots->asleep, 0));

    if (needed)
        sched_yield();
    return needed;
}

void doorbells_disconnect(const struct doorbells *all)
{
    /*
     * Other threads may be ringing, and the kernel gives them the old page or the new one. Not
     * mmap(): ThreadSanitizer counts that as a plain store to every byte, and so as a race.
     */
    syscall(SYS_mmap, all->mapping, all->bytes, (long)(PROT_READ | PROT_WRITE),
            (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE), -1L, 0L);
}
