/* The fast path's lock, which objects in a thread domain do without. */
#pragma once

#include <stdatomic.h>

#include "base/macros.h"

struct lock {
    bool elided;
    atomic_bool held;
};

static inline bool lock_try(struct lock *lock)
{
    return lock->elided || !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

/* Takes a lock that lock_try() has just found held. */
void lock_contend(struct lock *lock);

static inline void lock_take(struct lock *lock)
{
    if (unlikely(!lock_try(lock)))
        lock_contend(lock);
}

static inline void lock_release(struct lock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
