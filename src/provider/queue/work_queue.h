/* A send or receive queue: the ring that the device reads, and our record of each request in it. */
#pragma once

#include "queue/doorbell.h"

struct queue_request {
    uint64_t wr_id;
    union {
        struct {
            uint32_t position; /* a native send's end, or a receive's start, in the ring */
            uint32_t last_psn; /* of a native send */
        };
        struct ibv_mw *window; /* of a bind */
    };
    union {
        uint32_t length;  /* of a native send */
        uint32_t old_key; /* the window's, before the bind */
    };
    uint8_t opcode; /* enum ibv_wc_opcode */
    bool signaled;  /* for a shared receive: posted, and not yet completed */
    bool finished;  /* a shared receive whose entry was in a CQ when the device died */
};

enum gate {
    GATE_OPEN,
    GATE_OPEN_XRC, /* which turns posts away from the shortest path, at no cost to that */
    GATE_CLOSED,   /* the queue pair's state takes no requests */
    GATE_FLUSHING, /* the device will complete no more, so the CQ flushes them */
};

/* Where the next request goes. The ibv_wr_* calls move a copy, since a batch may be dropped. */
struct cursor {
    uint32_t count; /* requests ever posted */
    /* The rest is for native queues, whose WQEs vary in size and number their own packets. */
    uint32_t position;
    uint32_t newest_position;
    uint32_t read_position;
    uint32_t rung_read_position;
    uint32_t psn;
    uint32_t sequence;
};

struct work_queue {
    struct lock lock; /* among posters; the poller holds its CQ's */
    _Atomic enum gate gate;
    uint8_t *ring;
    uint32_t ring_mask;
    uint32_t stride_shift; /* extended */
    uint32_t id;
    uint32_t depth;
    uint32_t max_sge;
    uint32_t request_mask;
    struct queue_request *requests;
    struct doorbell doorbell;
    struct cursor cursor;
    /* Each is released by its writer after it has finished with the requests that it passes. */
    _Atomic uint32_t posted;
    _Atomic uint32_t retired;

    struct pd *pd;
    bool requests_from_program; /* from the allocator of `pd` */
    struct qp *qp;
    struct cq *cq;
    struct list flush_link; /* under the CQ's flush_lock */
};

static inline struct queue_request *request_at(const struct work_queue *queue, uint32_t count)
{
    return &queue->requests[count & queue->request_mask];
}

/* For the poster. */
static inline bool work_queue_is_full(const struct work_queue *queue, uint32_t count)
{
    return count - atomic_load_explicit(&queue->retired, memory_order_acquire) >= queue->depth;
}

/* For the poller: the count of the oldest request. */
static inline uint32_t work_queue_oldest(const struct work_queue *queue)
{
    return atomic_load_explicit(&queue->retired, memory_order_relaxed);
}

/* For the poller. */
static inline uint32_t work_queue_outstanding(const struct work_queue *queue)
{
    return atomic_load_explicit(&queue->posted, memory_order_acquire) - work_queue_oldest(queue);
}

/* For the poller: gives back the places of all requests before `count`. */
static inline void work_queue_retire(struct work_queue *queue, uint32_t count)
{
    atomic_store_explicit(&queue->retired, count, memory_order_release);
}

static inline enum gate work_queue_open_gate(enum ibv_qp_type type)
{
    return type == IBV_QPT_XRC_SEND ? GATE_OPEN_XRC : GATE_OPEN;
}

static inline enum gate work_queue_gate(const struct work_queue *queue)
{
    return atomic_load_explicit(&queue->gate, memory_order_relaxed);
}
