/*
 * How a host gives its engines the objects that the firmware has made, with the firmware's numbers.
 * None of the host's engines runs during these calls. A create returns NULL if memory is short.
 */
#pragma once

#include "engine/link/route.h"
#include "engine/queue/eq.h"
#include "engine/rdma/engine.h"
#include "mana/memory_commands.h"

struct engine_cq;

struct ring_spec {
    uint32_t id;
    uint32_t size;   /* in bytes, less any trailer; 0 for a ring that is not there */
    uint32_t stride; /* of extended work entries, or 0 */
    struct memory memory;
};

/* A region, or a window that reaches nothing yet. */
struct key_spec {
    uint32_t value;
    enum mana_mr_kind kind;
    uint32_t pd;
    uint32_t access;  /* MANA_ACCESS_ bits */
    uint64_t address; /* that its first byte is known by */
    uint64_t length;
    struct memory memory;
};

/* Adds a key, or replaces the region that has its value. Returns 0, -ENOMEM, or -EBUSY as below. */
int engine_key_set(struct engine_host *host, const struct key_spec *spec);

/* Returns 0, also for a key that is not there, or -EBUSY while a window is bound to the region. */
int engine_key_remove(struct engine_host *host, uint32_t value);

/* Whether a window is bound to the region. */
bool engine_key_is_busy(const struct engine_host *host, uint32_t value);

struct cq_spec {
    struct ring_spec ring;
    struct eq_ring *eq; /* or NULL */
    bool extended;
    uint32_t flags; /* enum ext_cq_flag */
};

/*
 * The host keeps CQs and SRQs: see completion_queue.h and work_queue.h. Each is `engine`'s until a
 * queue pair's engine takes it over as its first user.
 */
void engine_cq_init(struct engine_cq *cq, struct engine *engine, const struct cq_spec *spec);
void engine_cq_close(struct engine_cq *cq);

/*
 * Copies an extended CQ's unpolled entries to the start of another ring, and goes on there. Returns
 * 0, -ENOSPC if they do not fit, -EOVERFLOW after an overrun, or -EFAULT.
 */
int engine_cq_move(struct engine_cq *cq, const struct ring_spec *ring);

/* The numbers that verbs and the PF commands use. */
enum qp_state {
    QP_RESET,
    QP_INIT,
    QP_RTR,
    QP_RTS,
    QP_SQD,
    QP_SQE,
    QP_ERR,
    QP_STATES,
};

enum qp_type {
    QP_GSI = 1,
    QP_RC = 2,
    QP_UC = 3,
    QP_UD = 4,
    QP_XRC_SEND = 9,
    QP_XRC_RECV = 10, /* only the adapter has these */
    QP_XRC_SRQ = 11,  /* ours: see xrc.h */
};

enum qp_ring {
    QP_SQ,
    QP_RQ,
    QP_READ_RQ, /* of MANA's own RC queue pair */
    QP_RINGS,
};

/* The directory has the queue pair's number already. */
struct qp_spec {
    uint32_t qpn;
    enum qp_type type;
    uint32_t pd;
    struct engine_cq *send_cq, *receive_cq; /* they decide the completion mode */
    struct receive_queue *srq;              /* or NULL */
    struct ring_spec rings[QP_RINGS];
};

struct qp_attributes {
    struct route path; /* an engine uses only the GIDs */
    uint32_t peer_qpn;
    uint32_t qkey;
    uint32_t access;                /* the flags of verbs */
    uint32_t mtu;                   /* in bytes */
    uint32_t send_psn, receive_psn; /* the first of each */
    uint8_t requester_reads, responder_reads;
    uint8_t retries, rnr_retries;
    uint8_t ack_timeout, rnr_timer; /* codes */
};

struct engine_qp *engine_qp_create(struct engine *engine, const struct qp_spec *spec);
void engine_qp_destroy(struct engine_qp *qp);
struct queue *engine_qp_queue(struct engine_qp *qp, enum qp_ring ring);

/* Whether it shares a CQ or an SRQ with another engine's queue pair. */
bool engine_qp_spans_engines(const struct engine_qp *qp);

/*
 * Follows a transition that the firmware has allowed. `next` is QP_STATES to stay. A queue pair
 * that has failed meanwhile stays failed. `drain_event` asks for an event when SQD has drained.
 */
void engine_qp_modify(struct engine_qp *qp, enum qp_state next,
                      const struct qp_attributes *attributes, bool drain_event);

/* Destroys the host's queue pairs and keys. */
void engine_host_clear(struct engine_host *host);
