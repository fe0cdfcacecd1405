/* A thread for the VFIO requests that take long: reset, pinning and unmapping. */
#pragma once

#include <pthread.h>

#include "bus/backend.h"

/* All zeros has not been started. */
struct worker {
    pthread_t thread;
    pthread_mutex_t lock; /* for the lists and flags */
    pthread_cond_t changed;
    struct list waiting, finished;
    bool busy, quitting;
    bool started;
    int finished_fd;
    sd_event_source *source;
};

int worker_start(struct worker *worker, sd_event *loop);

/* Runs `work` on the thread, after all earlier work, and ends the call with what it returns. */
void worker_submit(struct worker *worker, struct bus_call *call, int (*work)(struct bus_call *));

/* Ends every call with -ECANCELED. It waits for the one request that is in the kernel. */
void worker_cancel(struct worker *worker);

/* Ends a thread that has no work. */
void worker_stop(struct worker *worker);
