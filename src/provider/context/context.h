/* An open device: its connection to the daemon, its shared memory and its objects. */
#pragma once

#include <infiniband/verbs.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/scoped_lock.h"
#include "base/vfio/space.h"
#include "context/qp_table.h"
#include "control/connection.h"
#include "control/fields.h"
#include "control/verb.h"
#include "host/host.h"

/* The objects that asynchronous events name. */
enum source_kind {
    SOURCE_CQ,
    SOURCE_QP,
    SOURCE_SRQ,
    SOURCE_KINDS,
};

enum {
    WATCH_REFUSALS = 12
};

struct watch {
    pthread_t thread;
    atomic_bool stopping;
    struct held events, nudge;
    _Atomic uint32_t nudges, served; /* the thread has done all that the first `served` asked */
    /* What pollers leave for the thread, under the context's lock. */
    struct list failed_qps;
    uint64_t rejected_entries;
    char rejection[256];
    char refusals[WATCH_REFUSALS][176]; /* of posts */
    unsigned int refusal_count, refusals_told;
    _Atomic uint32_t refusals_seen; /* a bit for each rule */
};

/*
 * Locks are taken in this order: a QP's mutex, `numbers_lock`, a CQ's lock, `lock`, a CQ's
 * flush_lock, a channel's lock. `call_lock` is taken last, and never under `lock`. The
 * host's locks come after all but `call_lock`.
 */
struct context {
    struct verbs_context verbs;
    struct verbs_context operations; /* those of `verbs` that the loader stands in front of */
    bool extended;
    const struct post_format *format;
    bool disowned;    /* it was closed, or this is a forked child of the process that opened it */
    atomic_bool dead; /* the device or the daemon has gone */
    struct ibv_device_attr limits;
    uint32_t max_inline;

    pthread_mutex_t call_lock;
    struct connection connection;
    struct arena arena; /* grows under `lock` */
    struct held arena_file;
    size_t arena_bytes;
    struct held iommu;       /* set only where the client maps its own memory */
    struct vfio_space space; /* but for `fd`, which is `iommu` */
    struct held async;       /* the async_fd that the program sees */
    struct watch watch;

    struct list link; /* among the process's contexts */

    pthread_mutex_t lock;
    pthread_cond_t acknowledged;
    struct map sources[SOURCE_KINDS]; /* by handle */
    struct list events;               /* not yet delivered */
    struct list blocks;
    struct list channels;
    struct list views;           /* regions that have mapped a dma-buf */
    char empty_gid[256];         /* of an index that the program has asked for in vain, or "" */
    _Atomic uint64_t gids_asked; /* a bit for each index */

    pthread_mutex_t numbers_lock; /* creating and destroying queue pairs take turns */

    void *doorbell_page; /* on hardware */
    size_t doorbell_bytes;
    struct host host;         /* on a software adapter */
    struct qp_table qp_table; /* written under `lock` */
};

static inline struct context *context_of(struct ibv_context *base)
{
    return container_of(base, struct context, verbs.context);
}

/* Returns the host with every engine held, or NULL on hardware. */
struct host *context_lock_engines(struct context *context);

/* Runs its statement, which must not jump out, with `host` so held. On hardware it is skipped. */
#define with_engines(context)                                                                      \
    for (struct host *host = context_lock_engines(context); host; host_unlock(host), host = NULL)

/* As connection_call(), from any thread. A `reply` starts as all zeros. */
int context_call(struct context *context, const char *method, json_t *params, struct reply *reply);

/* Calls KIND.destroy. It succeeds for the handle 0, and when the daemon or device has gone. */
int context_destroy_handle(struct context *context, const char *kind, uint32_t handle);

/* Has the daemon record a refusal that it would not otherwise see. Returns -`error`. */
int context_refuse(struct context *context, int error, const char *format, ...) PRINTF_LIKE(3, 4);

/*
 * Reads the queue that a result calls `name`. Returns -EPROTO unless the ring and `trailer` bytes
 * after it lie in the arena, and the ring has `bytes`, where that is not 0.
 */
int context_find_queue(struct context *context, const json_t *result, const char *name,
                       uint64_t bytes, size_t trailer, struct ring_spec *queue);

/* Zeroed memory that lasts until context_free() or the context's close; NULL if there is none. */
void *context_allocate(struct context *context, size_t size);
void context_free(struct context *context, void *memory);
void context_free_all(struct context *context); /* and the context, which may be NULL */

/* Allocates an object, and makes the call that creates it. NULL, with errno, if either fails. */
void *context_create(struct context *context, size_t size, const char *method, json_t *params,
                     struct reply *reply);

/* The three ways that verbs report a negative errno, all of which put it on record: as a number, */
static inline int as_errno(int error)
{
    if (error) {
        errno = -error;
        current_verb.error = error;
    }
    return -error;
}

/* as NULL, */
static inline void *fail_with(int error)
{
    as_errno(error);
    return NULL;
}

/* and as -1. */
static inline int as_minus_one(int error)
{
    return as_errno(error) ? -1 : 0;
}
