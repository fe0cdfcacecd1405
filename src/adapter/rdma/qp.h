/* A queue pair: its queues, attributes, state and progress. */
#pragma once

#include "extension/commands.h"
#include "extension/event.h"
#include "rdma/receive_queue.h"
#include "rdma/request.h"

struct carrier;
struct pd;
struct rdma;
struct rdma_cq;
struct qp_mode;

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

/* The verbs flags. */
enum qp_access {
    QP_ACCESS_WRITE = 1 << 1,
    QP_ACCESS_READ = 1 << 2,
    QP_ACCESS_ATOMIC = 1 << 3,
};

struct qp_attributes {
    struct path path;
    uint32_t peer_qpn;
    uint32_t qkey;
    uint32_t access; /* enum qp_access */
    uint32_t mtu;    /* in bytes */
    uint8_t requester_reads, responder_reads;
    uint8_t retries, rnr_retries;
    uint8_t ack_timeout, rnr_timer; /* codes */
};

struct qp {
    struct rdma *rdma;
    uint32_t qpn;
    enum qp_type type;
    enum qp_state state;
    const struct qp_mode *mode;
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
        struct work_queue responder_sq, memory_sq; /* held, but never read */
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

/* Sets up a zeroed QP in RESET, with no queue yet. */
void qp_init(struct qp *qp, struct rdma *rdma, enum qp_type type, const struct qp_mode *mode);

/* The `rung` handler of its SQ. */
void qp_sq_rung(struct queue *queue, enum mana_doorbell doorbell, uint64_t value);

/* Acts on doorbells that were rung before the PF command now running was sent. */
void qp_catch_up(struct qp *qp);

/* Moves the QP to RESET: everything posted is forgotten, with no completion. */
void qp_reset(struct qp *qp);

/* Takes the QP's queues out of the table; see work_queue_close(). */
void qp_close_queues(struct qp *qp, bool regions_taken);

void qp_destroy(struct qp *qp);

/* Counts a message that the QP sent or took. Payload goes the other way for a read. */
void qp_count_message(struct qp *qp, bool sent, enum operation operation, uint32_t length);
