/*
 * Hosts a context's engines, on a software adapter. A lane is a lock and the engines that it
 * covers: one each, so that threads with queues of their own share nothing, until something joins
 * them.
 */
#pragma once

#include <pthread.h>

#include "base/held.h"
#include "base/list.h"
#include "base/lock.h"
#include "engine/rdma/objects.h"

enum {
    LANE_DEFERRED = 8
};

/* A channel's EQ, whose interrupt is a write to its eventfd. */
struct hosted_eq {
    struct eq_ring ring;
    const struct held *interrupt;
    atomic_uint raised, signalled; /* they differ while a write is still to be made */
};

/* System calls wait until the lane is free, since whoever they wake may want it at once. */
struct deferred {
    unsigned wake_count, raise_count;
    struct lane_wake {
        uint32_t engine, peer;
        bool same_user;
    } wakes[LANE_DEFERRED];
    struct hosted_eq *raises[LANE_DEFERRED];
};

/* Who attends to a lane: progress.c alone knows. */
struct attention {
    _Atomic int32_t polls;    /* by the program, since the progress thread last saw any */
    _Atomic uint32_t asks;    /* of the thread, to whoever has the lane */
    bool resting;             /* the peers have been asked to wake the thread */
    atomic_bool waits_inside; /* the program sleeps in ibv_get_cq_event(), and nowhere else */
    atomic_bool on_wire;      /* it has a connection to another host */
    bool crowded;             /* its last yield let someone else run */
    uint32_t empty_polls;     /* in a row */
    uint32_t posts;           /* since it last ran its engines for their input */
    uint64_t checked_ns, spinning_ns, nudged_ns;
    _Atomic uint64_t alarm_ns; /* the thread comes back by then */
    /* The thread's own. */
    bool attended;
    uint32_t penalty, skips;
    uint64_t reviewed_ns;
};

struct lane {
    struct lock lock;
    atomic_uint waiting; /* threads that cannot do without the lock; a poll gives way to them */
    struct host *host;
    unsigned engine_count; /* 0 once the host has stopped */
    struct attention attention;
    struct deferred deferred;
    struct engine *engines[CONTEXT_ENGINES];
    char apart[128]; /* from the next lane's cache lines */
};

/* All zeros is a context that hosts none. */
struct host {
    struct engine_host shared;
    uint32_t id;
    atomic_bool running; /* false before the start, after the device's end, and in a forked child */
    bool joined;
    bool shares_pids; /* with the daemon */
    struct bells *bells;
    size_t status_bytes; /* that can be used so far */
    struct held socket, spare;
    struct held inlets; /* an epoll set, from the first of them on */
    pthread_t thread;

    pthread_mutex_t objects_lock; /* taken before every lane */
    pthread_mutex_t backlog_lock; /* taken last */
    struct list backlog;
    atomic_bool has_backlog;
    atomic_uint lane_count;
    struct lane lanes[CONTEXT_ENGINES];
};

static inline bool host_is_used(const struct host *host)
{
    return host->id;
}

/* Starts hosting, over the firmware's `socket`, which it takes. Returns 0 or a negative errno. */
int host_start(struct host *host, int socket);

/* Finishes what has arrived, and then touches no memory of the program's. Harmless to repeat. */
void host_stop(struct host *host);

/* Frees the engines after a stop, with their queue pairs and keys. */
void host_clear(struct host *host);

/* For a forked child, which has neither the thread nor the shared memory. */
void host_disown(struct host *host);

/* For a program that exits: waits briefly for ACKs and notices that are about to go. */
void host_finish(struct host *host);

/* For the watching thread, when `inlets` is readable. */
void host_serve_inlets(struct host *host);

/* Holds every engine, for the calls of objects.h. */
void host_lock(struct host *host);
void host_unlock(struct host *host);

/* Under host_lock(): the engine with this id or index, made if need be. NULL if it cannot be. */
struct engine *host_engine(struct host *host, uint32_t id);

/* Under host_lock(): puts all engines in one lane, for good. */
void host_join_lanes(struct host *host);

/* Rings a doorbell, and sends what that allows. */
void host_ring(struct host *host, struct queue *queue, enum mana_doorbell doorbell, uint64_t value);

void hosted_eq_init(struct hosted_eq *eq, void *ring, uint32_t size, const struct held *interrupt);

/* Waits until no engine is about to signal it. None of its CQs is left. */
void hosted_eq_close(struct hosted_eq *eq);
