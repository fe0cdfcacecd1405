/* The fast path's lock, which objects in a thread domain do without. */
#pragma once

#include <sched.h>
#include <stdatomic.h>

#include "base/macros.h"

enum {
    LOCK_SPINS = 4096 /* a few microseconds: longer than a running holder needs */
};

struct lock {
    bool elided;
    atomic_bool held;
};

static inline void lock_take(struct lock *lock)
{
    if (lock->elided)
        return;
    while (unlikely(atomic_exchange_explicit(&lock->held, true, memory_order_acquire))) {
        for (unsigned spins = 1; atomic_load_explicit(&lock->held, memory_order_relaxed); spins++) {
            if (spins % LOCK_SPINS == 0)
                sched_yield(); /* the holder has been preempted */
        }
    }
}

static inline void lock_release(struct lock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
