/* The adapter's only thread: descriptors, timers and ready work, asleep in one epoll otherwise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"
#include "loop/linger.h"

struct loop;

/* Embed these three in their owners. Any handler may remove or free any of them. */
struct loop_watch {
    int fd;
    void (*ready)(struct loop_watch *watch, uint32_t events);
};

/* Zero it and set `expired` before the first use. */
struct loop_timer {
    void (*expired)(struct loop_timer *timer);
    uint64_t deadline;
    struct loop_timer *child, *sibling, *previous; /* the loop's own */
};

/* Work that is ready. It should do a bounded amount, and schedule itself again for the rest. */
struct loop_task {
    struct list link;
    void (*run)(struct loop_task *task);
};

/* A source of work that has no descriptor while the loop is awake: the doorbell slots. */
struct loop_poller {
    /* Called on every turn. */
    void (*poll)(struct loop_poller *poller);
    /* Asks to be woken through a descriptor from now on. False if it found work instead. */
    bool (*prepare_to_sleep)(struct loop_poller *poller);
};

int loop_create(struct loop **created);
void loop_destroy(struct loop *loop);

/* One turn: the poller, descriptors, due timers, then each task that was ready. Sleeps if idle. */
int loop_turn(struct loop *loop, uint64_t deadline_ns);

/* `events` are epoll's. Adds the watch or changes its events. */
int loop_watch(struct loop *loop, struct loop_watch *watch, uint32_t events);
void loop_unwatch(struct loop *loop, struct loop_watch *watch);

/* Sets or moves a one-shot timer, in ns on the monotonic clock. Neither call can fail. */
void loop_set_timer(struct loop *loop, struct loop_timer *timer, uint64_t deadline_ns);
void loop_cancel_timer(struct loop *loop, struct loop_timer *timer);

static inline void loop_task_init(struct loop_task *task, void (*run)(struct loop_task *task))
{
    list_init(&task->link);
    task->run = run;
}

/* Puts a task last in line, unless it is in line already. */
void loop_schedule(struct loop *loop, struct loop_task *task);

static inline void loop_cancel_task(struct loop_task *task)
{
    list_remove(&task->link);
}

/* Says who gave the tasks now in line, if any. `score` lasts as long as the loop turns. */
void loop_credit(struct loop *loop, struct linger_score *score);

void loop_set_poller(struct loop *loop, struct loop_poller *poller);
