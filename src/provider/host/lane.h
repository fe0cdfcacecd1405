/* Taking and leaving a lane. For this folder. */
#pragma once

#include "engine/rdma/state.h"
#include "host/faults.h"
#include "host/host.h"

/* A program's ThreadSanitizer sees our calls to malloc() and free(), and must see this lock too. */
void sanitizer_acquire(void *lock) __asm__("__tsan_acquire") __attribute__((weak));
void sanitizer_release(void *lock) __asm__("__tsan_release") __attribute__((weak));

static inline bool lane_note_taken(struct lane *lane)
{
    if (unlikely(sanitizer_acquire))
        sanitizer_acquire(lane);
    return true;
}

static inline void lane_unlock(struct lane *lane)
{
    if (unlikely(sanitizer_release))
        sanitizer_release(lane);
    lock_release(&lane->lock);
}

/* For a poll, which can leave the work to whoever has the lane. */
static inline bool lane_try(struct lane *lane)
{
    faults_allow();
    return !atomic_load_explicit(&lane->waiting, memory_order_relaxed) &&
           !atomic_load_explicit(&lane->lock.held, memory_order_relaxed) && lock_try(&lane->lock) &&
           lane_note_taken(lane);
}

static inline void lane_take(struct lane *lane)
{
    faults_allow();
    if (unlikely(!lock_try(&lane->lock))) {
        lane->waiting++;
        lock_contend(&lane->lock);
        lane->waiting--;
    }
    lane_note_taken(lane);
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
        lane_unlock(lane);
    else
        lane_release_and_signal(lane);
}

/* The engines' `notify`. */
void lane_notify(struct engine_host *shared, const struct notice *notice);

/* Wakes the progress thread of the context that has this engine, which is of our user. */
void host_ring_bell(struct host *host, uint32_t engine);
