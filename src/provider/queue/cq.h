/* Completion queues. */
#pragma once

#include "context/async.h"
#include "engine/rdma/completion_queue.h"
#include "queue/doorbell.h"
#include "queue/entry_ring.h"

#define CQE sizeof(struct mana_cqe) /* in either format */

/* Under the channel's lock. */
struct completion_events {
    bool attached, paused;
    uint32_t seen; /* of the trailer's count */
    uint32_t pending;
    uint32_t delivered;
    struct list link; /* in the channel's pending list */
};

struct cq {
    union {
        struct ibv_cq base;
        struct ibv_cq_ex base_ex;
    };
    struct lock lock;
    atomic_bool flush_due;
    atomic_bool armed; /* and no event collected since: a flush of ours must raise one */
    bool overflowed;

    struct entry_ring ring;
    struct ext_cq_trailer *trailer; /* NULL for MANA's own CQ */
    uint64_t timestamp;             /* of the last entry taken, if the CQ has timestamps */
    struct doorbell doorbell;       /* rung only in native mode */
    struct engine_cq *hosted;       /* `in_engine`, or NULL on hardware */
    uint32_t rung;                  /* the index in the last doorbell */

    /* From ibv_start_poll() to ibv_end_poll(). `lock` is free between calls, for other verbs. */
    struct lock session;
    struct ibv_wc current;

    pthread_mutex_t flush_lock;
    struct list flushing;
    struct completion_events events;
    struct event_source source;
    struct pd *parent;
    atomic_uint users;
    struct engine_cq in_engine;
};

static inline struct cq *cq_of(struct ibv_cq *base)
{
    return container_of(base, struct cq, base);
}
