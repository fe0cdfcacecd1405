/* Taking and leaving a lane. For this folder. */
#pragma once

#include "engine/rdma/state.h"
#include "host/faults.h"
#include "host/host.h"

/* For a poll, which can leave the work to whoever has the lane. */
static inline bool lane_try(struct lane *lane)
{
    faults_allow();
    return !atomic_load_explicit(&lane->waiting, memory_order_relaxed) &&
           !atomic_load_explicit(&lane->lock.held, memory_order_relaxed) && lock_try(&lane->lock);
}

static inline void lane_take(struct lane *lane)
{
    faults_allow();
    if (likely(lock_try(&lane->lock)))
        return;
    lane->waiting++;
    lock_contend(&lane->lock);
    lane->waiting--;
}

/* Takes the lane that a queue is in. That can change until it is held. */
static inline struct lane *lane_take_for(const struct queue *queue)
{
    for (;;) {
        struct lane *lane = queue->engine->owner;

        lane_take(lane);
        if (likely(lane == queue->engine->owner))
            return lane;
        lock_release(&lane->lock);
    }
}

#define lane_for_each(each, lane)                                                                  \
    for (struct engine * *(each) = (lane)->engines;                                                \
         (each) < (lane)->engines + (lane)->engine_count; (each)++)

/* Releases the lane, and then makes its deferred system calls. */
void lane_release_and_signal(struct lane *lane);

static inline void lane_release(struct lane *lane)
{
    if (likely(!(lane->deferred.wake_count | lane->deferred.raise_count)))
        lock_release(&lane->lock);
    else
        lane_release_and_signal(lane);
}

/* The engines' `notify`. */
void lane_notify(struct engine_host *shared, const struct notice *notice);

/* Wakes the progress thread of the context that has this engine, which is of our user. */
void host_ring_bell(struct host *host, uint32_t engine);
