/* Rings a queue's doorbell, in MANA's mapped page or in the software adapter's slots. */
#pragma once

#include <pthread.h>

#include "base/held.h"
#include "base/macros.h"
#include "bus/vfio.h"
#include "extension/doorbell_slots.h"
#include "mana/registers.h"

/* A context's doorbells. */
struct doorbells {
    void *mapping;
    size_t bytes;
    struct held wake; /* not set for a page */
    pthread_mutex_t lock;
    uint64_t taken[EXT_DOORBELL_KINDS][EXT_SLOTS_PER_KIND / 64];
};

/* One queue's doorbell of one kind. */
struct doorbell {
    struct ext_doorbell_slots *slots; /* NULL for a page */
    void *page;
    uint32_t index; /* the slot, or the register's offset in the page */
};

/* Gives a queue its doorbell. Returns 0, or -ENOMEM if every slot of the kind is taken. */
int doorbell_claim(struct doorbells *all, enum ext_doorbell_kind kind, struct doorbell *doorbell);

/* Withdraws a value that the adapter has not yet taken. */
void doorbell_cancel(const struct doorbell *doorbell);

/* Harmless for a zeroed doorbell. */
void doorbell_release(struct doorbells *all, struct doorbell *doorbell);

/*
 * Rings, after all earlier writes to the queue. Returns true if the adapter sleeps and must look:
 * call doorbells_wake() then, with no lock held.
 */
static inline bool doorbell_ring(const struct doorbell *doorbell, uint64_t value, bool urgent)
{
    if (doorbell->slots)
        return ext_doorbell_ring(doorbell->slots, doorbell->index, value, urgent);
    vfio_doorbell_ring(doorbell->page, doorbell->index, value);
    return false;
}

/*
 * For polls that find nothing: yields the core if the adapter, or another of its programs, needs
 * it, and returns whether it did. `say_where` is seldom true, as threads on several cores would
 * fight over the cache line.
 */
bool doorbells_make_way(const struct doorbells *all, bool say_where);

void doorbells_wake(const struct doorbells *all);

/* Puts private memory in the mapping's place, so that the device is let go and rings go nowhere. */
void doorbells_disconnect(const struct doorbells *all);
