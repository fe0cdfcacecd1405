/* A queue pair: its queues, attributes, state and progress. */
#pragma once

#include "extension/commands.h"
#include "extension/event.h"
#include "loop/loop.h"
#include "queue/queue.h"
#include "rdma/request.h"

struct carrier;
struct pd;
struct rdma;
struct rdma_cq;
struct receive;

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
};

enum {
    QP_REQUESTS_MAX = 128, /* fetched and not yet complete */
    QP_READS_MAX = 16,     /* the most that either read depth may be */
    QP_RNR_RETRY_FOREVER = 7,
};

struct qp_attributes {
    struct path path;
    uint32_t peer_qpn;
    uint32_t qkey;
    uint32_t access; /* the verbs flags */
    uint32_t mtu;    /* in bytes */
    uint8_t requester_reads, responder_reads;
    uint8_t retries, rnr_retries;
    uint8_t ack_timeout, rnr_timer; /* codes */
};

/* An SQ or RQ. Positions count bytes and run free. */
struct work_queue {
    struct queue queue;
    uint32_t producer;
    uint32_t consumer;
    uint32_t stride; /* 0 in MANA's own queues, whose WQEs are packed */
};

/* A QP's own RQ, or an SRQ. */
struct receive_queue {
    struct work_queue ring;
    struct rdma *rdma;
    struct pd *pd;
    struct list waiters; /* struct receive_waiter */
    uint32_t limit;      /* an SRQ's armed limit */
};

/* Has a task scheduled once a receive is posted. */
struct receive_waiter {
    struct list link;
    struct receive_queue *queue; /* NULL while not waiting */
    struct loop_task *task;
};

struct qp {
    struct rdma *rdma;
    uint32_t qpn;
    enum qp_type type;
    enum qp_state state;
    bool extended;
    bool draining;    /* in SQD, with requests still under way */
    bool drain_event; /* and the driver wants to hear when they end */
    bool established; /* the peer has been heard from */
    struct qp_attributes attributes;
    struct carrier *carrier; /* of an RC or UC QP from RTR until ERR */
    void *carrier_state;
    struct loop_task task;

    /* The send side. */
    struct work_queue sq;
    struct rdma_cq *send_cq;
    uint32_t send_psn;        /* the first of the oldest incomplete request */
    uint32_t fetch_psn;       /* the first of the next request to be fetched */
    uint32_t oldest, fetched; /* free-running indexes into `requests` */

    /* The receive side. */
    struct receive_queue *receives; /* `rq`, or an SRQ's */
    struct rdma_cq *receive_cq;
    struct list taken;       /* receives fetched and not yet complete, oldest first */
    struct receive *filling; /* the one whose message has not ended */
    uint32_t receive_psn;    /* expected next */
    uint32_t msn;            /* messages ended; the carrier keeps both */
    uint64_t counters[EXT_QP_COUNTERS];

    struct pd *pd;
    uint64_t handle;
    struct receive_queue rq;
    struct receive_waiter flush_waiter;
    struct ext_fault refusal;
    bool refusal_fails_receive;
    struct list windows; /* of type 2, bound through this QP */

    /* MANA's own completion mode. */
    struct {
        struct work_queue read_rq;
        struct dma_region *unused_regions[2]; /* the responder and memory-management SQs */
        struct loop_task report;
        uint32_t sequence; /* of the last WQE fetched */
        uint32_t armed_psn;
        bool armed;
        bool send_error_posted, receive_error_posted;
    } native;

    struct request *requests[QP_REQUESTS_MAX];
};

static inline bool qp_is_connected_type(const struct qp *qp)
{
    return qp->type == QP_RC || qp->type == QP_UC;
}

/* Whether it acts on what peers send. */
static inline bool qp_receives(const struct qp *qp)
{
    return qp->state >= QP_RTR && qp->state < QP_ERR;
}

/* Moves the QP to ERR, and flushes it. */
void qp_fail(struct qp *qp);

/* Raises an asynchronous event. MANA's own QPs have one for all errors, and none for the rest. */
void qp_raise(struct qp *qp, enum ext_event event);

/* Counts a fault, and logs it with the QP's own details filled in. */
void qp_record_fault(struct qp *qp, const struct ext_fault *fault);
