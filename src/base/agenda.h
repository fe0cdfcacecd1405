/* Work that is ready and work that is due later, for whoever runs an event loop. Never allocates.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"

/* Embed these two in their owners. Any handler may cancel or free any of them. */

/* Zero it and set `expired` before the first use. */
struct agenda_timer {
    void (*expired)(struct agenda_timer *timer);
    uint64_t deadline;
    struct agenda_timer *child, *sibling, *previous; /* the agenda's own */
};

/* It should do a bounded amount, and schedule itself again for the rest. */
struct agenda_task {
    struct list link;
    void (*run)(struct agenda_task *task);
};

struct agenda {
    struct list tasks;
    struct agenda_timer *earliest;
};

/* A task's place in a list of those that wait for something. It can be scheduled meanwhile. */
struct agenda_waiter {
    struct list link;
    struct agenda *agenda;
    struct agenda_task *task;
};

static inline void agenda_init(struct agenda *agenda)
{
    list_init(&agenda->tasks);
    agenda->earliest = NULL;
}

static inline void agenda_task_init(struct agenda_task *task, void (*run)(struct agenda_task *task))
{
    list_init(&task->link);
    task->run = run;
}

/* Puts a task last in line, unless it is in a line already. */
static inline void agenda_schedule(struct agenda *agenda, struct agenda_task *task)
{
    if (list_is_empty(&task->link))
        list_append(&agenda->tasks, &task->link);
}

static inline void agenda_cancel_task(struct agenda_task *task)
{
    list_remove(&task->link);
}

static inline void agenda_waiter_init(struct agenda_waiter *waiter, struct agenda *agenda,
                                      struct agenda_task *task)
{
    *waiter = (struct agenda_waiter){.agenda = agenda, .task = task};
    list_init(&waiter->link);
}

/* Puts a waiter last in `waiters`, in place of any earlier wait. */
static inline void agenda_wait(struct list *waiters, struct agenda_waiter *waiter)
{
    list_remove(&waiter->link);
    list_append(waiters, &waiter->link);
}

/* Schedules the tasks of the first `most` waiters, which then wait no more. */
static inline void agenda_wake(struct list *waiters, size_t most)
{
    for (; most && !list_is_empty(waiters); most--) {
        struct agenda_waiter *waiter = container_of(waiters->next, struct agenda_waiter, link);

        list_remove(&waiter->link);
        agenda_schedule(waiter->agenda, waiter->task);
    }
}

static inline bool agenda_has_tasks(const struct agenda *agenda)
{
    return !list_is_empty(&agenda->tasks);
}

/* Runs the first task in line, which must exist. */
static inline void agenda_run_first(struct agenda *agenda)
{
    struct agenda_task *task = container_of(agenda->tasks.next, struct agenda_task, link);

    list_remove(&task->link);
    task->run(task);
}

/* When the first timer is due, or UINT64_MAX. */
static inline uint64_t agenda_deadline(const struct agenda *agenda)
{
    return agenda->earliest ? agenda->earliest->deadline : UINT64_MAX;
}

/* Sets or moves a one-shot timer, in ns on the monotonic clock. */
void agenda_set_timer(struct agenda *agenda, struct agenda_timer *timer, uint64_t deadline_ns);

/* Harmless for a timer that is not set. */
void agenda_cancel_timer(struct agenda *agenda, struct agenda_timer *timer);

/* Runs a bounded number of the timers that are due. */
void agenda_expire(struct agenda *agenda, uint64_t now_ns);
