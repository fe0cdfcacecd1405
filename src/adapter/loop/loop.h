/* The adapter's only thread: descriptors, timers and ready work, asleep in one epoll otherwise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/agenda.h"
#include "base/linger.h"

struct loop;

/* Embed it in its owner. Any handler may remove or free any watch. */
struct loop_watch {
    int fd;
    void (*ready)(struct loop_watch *watch, uint32_t events);
};

/* A source of work that has no descriptor while the loop is awake: rings in shared memory. */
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
void loop_set_timer(struct loop *loop, struct agenda_timer *timer, uint64_t deadline_ns);
void loop_cancel_timer(struct loop *loop, struct agenda_timer *timer);

/* Puts a task last in line, unless it is in line already. */
void loop_schedule(struct loop *loop, struct agenda_task *task);

/* Says who has just given work. `score` lasts as long as the loop turns. */
void loop_credit(struct loop *loop, struct linger_score *score);

void loop_set_poller(struct loop *loop, struct loop_poller *poller);
