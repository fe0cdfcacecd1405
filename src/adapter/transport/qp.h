/*
 * The RC and UC transports, as a state machine with no socket, clock or allocation.
 *
 * The owner sets `port->now`, reports doorbells, packets and timers, and then calls
 * roce_port_run() until it returns false. Only that call sends, and roce_qp_stop().
 */
#pragma once

#include "transport/dialogue.h"
#include "transport/path.h"
#include "transport/requester.h"
#include "transport/responder.h"
#include "transport/work.h"

/* The queue pairs that take turns to send through one output. */
struct roce_port {
    const struct roce_operations *ops;
    uint64_t now; /* in nanoseconds, above 0, never going back */
    struct list ready;
    struct roce_burst burst;
};

struct roce_qp {
    struct roce_port *port;
    enum roce_service service;
    uint32_t peer_qpn;
    uint32_t mtu;
    struct roce_path *path; /* RC only */
    struct list ready_link;
    uint64_t timer; /* the deadline last given to set_timer, or 0 */
    struct roce_limits {
        uint8_t ack_timeout; /* 4.096 us times two to this power; 0 is for ever */
        uint8_t retries;     /* 0 to 7 */
        uint8_t rnr_retries; /* 7 is for ever */
        uint8_t rnr_timer;   /* the code that RNR NAKs carry */
        uint8_t reads_out;   /* reads and atomics in flight; 0 is taken as 1 */
        uint8_t reads_in;    /* up to ROCE_MAX_READS */
    } limits;                /* the owner's to set, at any time */
    struct roce_requester requester;
    struct roce_responder responder;
    struct roce_dialogue dialogue;
};

void roce_port_init(struct roce_port *port, const struct roce_operations *ops);

/* Gives the queue pair whose turn it is one burst. Returns whether any still has work. */
bool roce_port_run(struct roce_port *port);

/* Leaves the queue pair stopped, with limits of zero. */
void roce_qp_init(struct roce_qp *qp, struct roce_port *port, enum roce_service service,
                  uint32_t mtu);

/* Starts receiving. `path` is shared by the RC queue pairs that go to one peer. */
void roce_qp_connect(struct roce_qp *qp, struct roce_path *path, uint32_t peer_qpn, uint32_t psn);

/* Starts sending, from the oldest request, at `psn`. */
void roce_qp_start(struct roce_qp *qp, uint32_t psn);

/*
 * Sends an ACK that was held back, ends all work and completes nothing. The queue pair and its path
 * may then be freed.
 */
void roce_qp_stop(struct roce_qp *qp);

/* Asks for a turn. The owner calls it when requests have been posted. */
void roce_qp_schedule(struct roce_qp *qp);

/* Takes up to ROCE_BURST_PACKETS packets, in arrival order, whose source has been checked. */
void roce_qp_receive(struct roce_qp *qp, const struct roce_packet *packets, unsigned count);

/* No request is under way in either direction, and no reply is owed. */
bool roce_qp_is_idle(const struct roce_qp *qp);

/* The deadline given to set_timer has come. */
void roce_qp_expire(struct roce_qp *qp);
