/*
 * Coroutines on the daemon's event loop, so that a sequence of adapter commands reads top to
 * bottom.
 *
 * One task runs at a time, and only until it waits. Whatever it has not locked may have changed by
 * the time a wait returns. A function that may wait says "Waits." and needs a task to be called in.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct task;

/* Something that happens once. Start it zeroed. Any number of tasks may wait for it. */
struct task_event {
    struct task *waiting;
    bool happened;
    int result;
};

/* A lock that tasks get in the order they asked. Start it zeroed. */
struct task_lock {
    struct task *waiting;
    bool held;
};

/* Has the default event loop run `body` soon, never from inside this call. Returns 0 or -errno. */
int task_start(void (*body)(void *argument), void *argument);

/* Returns the event's result, once it has happened. Waits. */
int task_wait(struct task_event *event);

/* Makes the event happen, unless it has. Those who wait for it go on later, from the loop. */
void task_signal(struct task_event *event, int result);

/* As task_signal, in the shape of a completion callback. */
void task_signal_callback(void *event, int result);

/* As task_wait, but returns -ETIMEDOUT after `ms`, which then is the event's result. Waits. */
int task_wait_for(struct task_event *event, uint32_t ms);

/* Lets at least `ms` pass, and the loop turn. Waits. */
void task_sleep(uint32_t ms);

/* Takes the lock. Waits. */
void task_lock(struct task_lock *lock);

/* Passes the lock to the task that has waited longest. */
void task_unlock(struct task_lock *lock);

/* Returns how many tasks have started and not ended. */
unsigned int task_count(void);

/* Frees the stacks kept for reuse and lets go of the loop. No task may be left. */
void tasks_release(void);
