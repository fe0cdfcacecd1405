/* The adapter's only thread: descriptors, timers and ready work, asleep in one epoll otherwise. */
#pragma once

#include <sys/epoll.h>

#include "base/agenda.h"
#include "base/linger.h"

enum {
    LOOP_EVENTS = 64 /* in one turn */
};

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

/* Its users set `poller`, fill `agenda`, and name in `linger.source` who has just given work. */
struct loop {
    int epoll;
    struct loop_poller *poller;
    struct agenda agenda;
    struct loop_watch alarm; /* a timerfd */
    uint64_t alarm_ns;       /* when it goes off; UINT64_MAX if it will not */
    uint64_t checked_ns;     /* when descriptors were last looked at */
    struct lingering linger;
    struct linger_score descriptors_score;
    struct epoll_event events[LOOP_EVENTS];
    int event_count;
};

/* Returns 0 or a negative errno. It is to be closed in either case. */
int loop_open(struct loop *loop);
void loop_close(struct loop *loop);

/* One turn: the poller, descriptors, due timers, then each task that was ready. Sleeps if idle. */
int loop_turn(struct loop *loop, uint64_t deadline_ns);

/* `events` are epoll's. Adds the watch or changes its events. */
int loop_watch(struct loop *loop, struct loop_watch *watch, uint32_t events);
void loop_unwatch(struct loop *loop, struct loop_watch *watch);
