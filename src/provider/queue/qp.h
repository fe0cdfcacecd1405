/* Queue pairs. */
#pragma once

#include "context/async.h"
#include "queue/post.h"

/* The error completion that stopped a native queue pair, of which the daemon hears nothing else. */
struct failure {
    uint16_t code;   /* 0: none */
    uint16_t opcode; /* enum ibv_wc_opcode */
};

/* From ibv_wr_start() to ibv_wr_complete(), under the send queue's lock. */
struct builder {
    const struct post_format *format; /* NULL unless the program asked for these calls */
    struct cursor cursor;
    struct ibv_send_wr wr; /* the request being built */
    bool wants_data;       /* `wr` is not written yet */
    bool wants_address;
    int error; /* the first, which drops the whole batch */
};

struct qp {
    union {
        struct ibv_qp base;
        struct ibv_qp_ex base_ex;
    };
    /* Room for the builders that newer headers add. */
    void *newer_builders[4];
    struct work_queue send;
    uint32_t opcodes;      /* a bit for each that may be posted */
    uint32_t forced_flags; /* IBV_SEND_SIGNALED if every send is */
    uint32_t mtu_shift;    /* of the path, or for datagrams the port */

    /* Extended. */
    uint32_t data_offset;
    uint32_t max_inline;

    /* Native. */
    _Atomic uint32_t oldest_psn; /* the first of the oldest send, not wrapped */
    bool send_failed;            /* under the send CQ's lock */
    struct mana_rollback *rollback;
    struct ring_spec read; /* the requester's RQ, for a read's SGEs: too large to fill */
    struct doorbell read_doorbell, psn_doorbell;
    _Atomic struct failure failure;
    struct list failed_link; /* under the context's lock */

    struct work_queue receive; /* with an SRQ it stays closed, and has only `cq` and `qp` */
    struct builder builder;

    struct ibv_qp_attr attr;  /* as set, under base.mutex */
    uint32_t group_count;     /* under base.mutex too */
    union ibv_gid source_gid; /* that its path's index stood for */
    struct engine_qp *hosted; /* NULL on hardware */
    struct event_source source;
};

/* An XRC receive queue pair is only a handle: it has no queues, PD or CQs here. */
static inline bool qp_has_queues(const struct qp *qp)
{
    return qp->base.qp_type != IBV_QPT_XRC_RECV;
}

static inline struct qp *qp_of(struct ibv_qp *base)
{
    return container_of(base, struct qp, base);
}
