/* Queue pairs. */
#pragma once

#include "queue/builder.h"
#include "queue/work_queue.h"
#include "verbs/async.h"

/* MANA's requester RQ, where a read's SGEs go. It is sized so that it cannot fill. */
struct read_queue {
    uint8_t *ring;
    uint32_t ring_mask;
    uint32_t id;
    struct doorbell doorbell;
};

/* The error completion that stopped a native queue pair, of which the daemon hears nothing else. */
struct failure {
    uint16_t code;   /* 0: none */
    uint16_t opcode; /* enum ibv_wc_opcode */
};

struct qp {
    union {
        struct ibv_qp base;
        struct ibv_qp_ex base_ex;
    };
    /* Room for the builders that newer headers add. They are never advertised. */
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
    struct read_queue read;
    struct doorbell psn_doorbell;
    _Atomic struct failure failure;
    struct list failed_link; /* under the context's lock */

    struct work_queue receive; /* with an SRQ it stays closed, and has only `cq` and `qp` */
    struct builder builder;
    bool has_builders;

    struct ibv_qp_attr attr;  /* as set, under base.mutex */
    union ibv_gid source_gid; /* that its path's index stood for */
    struct engine_qp *hosted; /* NULL on hardware */
    struct event_source source;
};

static inline struct qp *qp_of(struct ibv_qp *base)
{
    return container_of(base, struct qp, base);
}

/* These return as their manual pages say. */
struct ibv_qp *qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
struct ibv_qp *qp_create_ex(struct ibv_context *base, struct ibv_qp_init_attr_ex *init);
struct ibv_qp_ex *qp_builders(struct ibv_qp *base);
int qp_modify(struct ibv_qp *base, struct ibv_qp_attr *attr, int mask);
int qp_query(struct ibv_qp *base, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init);
int qp_destroy(struct ibv_qp *base);

/* Does what watch_fail_qp() asked, unless the program has reset the queue pair since. */
void qp_settle_failure(struct qp *qp);

/* Forgets every request and unpolled entry, once the device has stopped. */
void qp_empty(struct qp *qp);
