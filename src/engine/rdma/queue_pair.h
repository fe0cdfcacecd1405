/* A queue pair: its queues, attributes, state and progress. */
#pragma once

#include "engine/rdma/completion_queue.h"
#include "engine/rdma/held_ack.h"
#include "engine/rdma/request.h"
#include "engine/rdma/state.h"
#include "engine/rdma/work_queue.h"
#include "engine/transport/qp.h"
#include "engine/wire/icrc.h"

enum {
    QP_REQUESTS_MAX = 128, /* fetched and not yet complete */
};

/* The verbs flags. */
enum qp_access {
    QP_ACCESS_WRITE = 1 << 1,
    QP_ACCESS_READ = 1 << 2,
    QP_ACCESS_ATOMIC = 1 << 3,
};

/* A receive that has left its queue. */
struct receive {
    uint32_t position;
    uint64_t capacity;
    bool malformed;
};

struct engine_qp {
    struct engine *engine;
    struct qp_status *status;
    uint32_t qpn;
    enum qp_type type;
    enum qp_state state;
    const struct qp_mode *mode;
    bool extended;
    bool draining;    /* in SQD, with requests still under way */
    bool drain_event; /* and the driver wants to hear when they end */
    bool established; /* the peer has been heard from */
    struct qp_attributes attributes;
    uint32_t pd;

    /* Its way to its peer. For datagrams, to the latest one. */
    struct link *link;   /* NULL until it is needed */
    uint32_t routed_at;  /* the directory's generation when `link` was chosen */
    uint64_t sent_until; /* the end of its latest frame on `link` */
    uint16_t addresses_out, addresses_in;
    bool by_socket; /* `link` is the uplink, but it sends past that */
    enum icrc_peer icrc_peer;
    struct held_ack held_ack;
    bool behind;     /* it has more to send after an ACK, and counts as eager */
    bool placed;     /* its latest write has been stored directly, and is yet to be completed */
    bool owes_ready; /* its RNR NAK is to be followed by FRAME_READY */
    struct shared_path *path;
    uint64_t heard_at; /* 0 until the peer's first packet from the wire */
    struct agenda_waiter link_waiter, receive_waiter;
    struct agenda_timer timer;
    struct agenda_task task;

    /* The send side. */
    struct engine_wq sq;
    struct engine_cq *send_cq;
    uint32_t send_psn;        /* the first of the oldest incomplete request */
    uint32_t fetch_psn;       /* the first of the next request to be fetched */
    uint32_t oldest, fetched; /* free-running indexes into `requests` */

    /* The receive side. */
    struct receive_queue *receives; /* `rq`, or an SRQ's */
    struct engine_cq *receive_cq;
    bool filling; /* `receive` has been fetched, and is not yet complete */
    struct receive_queue rq;
    struct ext_fault refusal;
    bool refusal_fails_receive;
    struct list windows; /* of type 2, bound through this QP */

    /* MANA's own completion mode. */
    struct {
        struct engine_wq read_rq;
        struct agenda_task report;
        uint32_t sequence; /* of the last WQE fetched */
        uint32_t armed_psn;
        bool armed;
        bool send_error_posted, receive_error_posted;
    } native;

    struct roce_qp roce; /* of RC and UC, from RTR on */
    struct receive receive;
    struct work_request *requests[QP_REQUESTS_MAX];
    uint64_t receive_wqe[]; /* of `receive`, with room for the largest that its queue holds */
};

/* Its SGEs follow. In MANA's own queues, `tag` means nothing. */
static inline struct ext_receive_wqe *qp_receive_wqe(struct engine_qp *qp)
{
    return (struct ext_receive_wqe *)qp->receive_wqe;
}

static inline const struct mana_sge *qp_receive_sges(struct engine_qp *qp)
{
    return (const struct mana_sge *)(qp_receive_wqe(qp) + 1);
}

static inline bool qp_is_connected_type(const struct engine_qp *qp)
{
    return qp->type == QP_RC || qp->type == QP_UC;
}

/* Whether it acts on what peers send. */
static inline bool qp_receives(const struct engine_qp *qp)
{
    return qp->state >= QP_RTR && qp->state < QP_ERR;
}

static inline void qp_set_state(struct engine_qp *qp, enum qp_state state, bool draining)
{
    qp->state = qp->status->state = state;
    qp->status->draining = qp->draining = draining;
}

/* As engine_qp_create() and _destroy(), for one that is not found by its number. */
struct engine_qp *qp_create_unlisted(struct engine *engine, const struct qp_spec *spec);
void qp_destroy_unlisted(struct engine_qp *qp);

/* connection.c: follows a change to the attributes, or to a state from RTR on. */
void connection_follow(struct engine_qp *qp, enum qp_state previous);

/* Sends an ACK that is owed, and ends all work. Harmless for a QP that has no connection. */
void connection_stop(struct engine_qp *qp);

/* connection.c and datagram.c: each sends some, and schedules the QP again if more remains. */
void connection_turn(struct engine_qp *qp);
void datagram_turn(struct engine_qp *qp);

/* Each hands a frame to its queue pair, or drops and counts it. */
void connection_take(struct engine *engine, struct link *link, struct arrived_frame *frame);
void datagram_take(struct engine *engine, const struct link *link, struct arrived_frame *frame);

/* Takes a segment from the wire, whose addresses have been checked. */
void connection_take_packets(struct engine_qp *qp, struct roce_packet *segment);

/* Has it choose its link again before it next sends. */
static inline void connection_reroute(struct engine_qp *qp)
{
    qp->routed_at = qp->engine->host->directory->generation - 1;
}

/* Sends a frame with no payload for a connected QP, if there is room now. */
void operations_signal(struct engine_qp *qp, enum frame_operation operation, uint32_t number);

/* Moves the QP to ERR, and flushes it. */
void qp_fail(struct engine_qp *qp);

/* Raises an asynchronous event. MANA's own QPs have one for all errors, and none for the rest. */
void qp_raise(struct engine_qp *qp, enum ext_event event);

/* Counts a fault, and logs it with the QP's own details filled in. */
void qp_record_fault(struct engine_qp *qp, const struct ext_fault *fault);

/* Counts a message that the QP sent or took. Payload goes the other way for a read. */
static inline void qp_count_message(struct engine_qp *qp, bool sent, enum roce_operation operation,
                                    uint32_t length)
{
    static const uint8_t received[] = {
        [ROCE_SEND] = MANA_COUNTER_RX_SENDS,
        [ROCE_WRITE] = MANA_COUNTER_RX_WRITES,
        [ROCE_READ] = MANA_COUNTER_RX_READS,
    };
    struct port_counters *port = qp->engine->counters;
    uint64_t *own = qp->status->counters;
    bool bytes_left = sent != (operation == ROCE_READ);

    own[sent ? EXT_QP_COUNTER_MESSAGES_SENT : EXT_QP_COUNTER_MESSAGES_RECEIVED]++;
    port->extended[sent ? EXT_PORT_MESSAGES_SENT : EXT_PORT_MESSAGES_RECEIVED]++;
    if (operation > ROCE_READ) {
        port->extended[operation == ROCE_FLUSH ? EXT_PORT_FLUSHES_RECEIVED
                                               : EXT_PORT_ATOMICS_RECEIVED] += !sent;
        return;
    }
    port->mana[received[operation]] += !sent;
    own[bytes_left ? EXT_QP_COUNTER_BYTES_SENT : EXT_QP_COUNTER_BYTES_RECEIVED] += length;
    port->extended[bytes_left ? EXT_PORT_BYTES_SENT : EXT_PORT_BYTES_RECEIVED] += length;
    port->mana[bytes_left ? MANA_COUNTER_TX_BYTES : MANA_COUNTER_RX_BYTES] += length;
}
