/* Waits for the fast path's lock. */
#include "base/lock.h"

#include <sched.h>

enum {
    LOCK_SPINS = 4096 /* a few microseconds: longer than a running holder needs */
};

void lock_contend(struct lock *lock)
{
    do {
        for (unsigned spins = 1; atomic_load_explicit(&lock->held, memory_order_relaxed); spins++) {
            if (spins % LOCK_SPINS == 0)
                sched_yield(); /* the holder has been preempted */
        }
    } while (!lock_try(lock));
}
