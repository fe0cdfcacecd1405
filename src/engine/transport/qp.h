/*
 * The RC and UC transports, as a state machine with no socket, clock or allocation.
 *
 * The owner reports doorbells, packets and timers, and gives the turns that are asked for. Only a
 * turn sends, and roce_qp_stop(). On a link that loses nothing a queue pair has no path, and so no
 * window, probes or round-trip time. Everything else is the same.
 */
#pragma once

#include "engine/transport/path.h"
#include "engine/transport/requester.h"
#include "engine/transport/responder.h"
#include "engine/transport/work.h"

struct roce_qp {

    enum roce_service service;
    uint32_t peer_qpn;
    uint32_t mtu;
    struct roce_path *path; /* of RC, on a link that can lose packets */
    uint64_t timer;         /* the deadline last given to set_timer, or 0 */
    uint64_t paced_until;   /* its path's rate lets it send again then, or 0 */
    uint64_t notified_at;   /* when it last told its peer of congestion */
    bool owes_notification;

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
};

/* Leaves the queue pair stopped, with limits of zero. */
void roce_qp_init(struct roce_qp *qp, enum roce_service service, uint32_t mtu);

/* Starts receiving. */
void roce_qp_connect(struct roce_qp *qp, uint32_t peer_qpn, uint32_t psn);

/* Others have answered the requests before `psn` on its behalf, and counted `msn` messages. */
void roce_qp_skip_requests(struct roce_qp *qp, uint32_t psn, uint32_t msn);

/* Follows a change of link, at any time. The RC queue pairs that go to one peer share `path`. */
void roce_qp_set_path(struct roce_qp *qp, struct roce_path *path);

/* Starts sending, from the oldest request, at `psn`. */
void roce_qp_start(struct roce_qp *qp, uint32_t psn);

/*
 * Sends an ACK that is owed, ends all work and completes nothing. The queue pair and its path
 * may then be freed.
 */
void roce_qp_stop(struct roce_qp *qp);

/* The deadline given to set_timer has come. */
void roce_qp_expire(struct roce_qp *qp);

/* Sends a bounded amount of what is owed and what is posted, and asks for a turn for the rest. */
void roce_qp_turn(struct roce_qp *qp);

/* Takes a segment whose source and opcode have been checked, and may change it. */
void roce_qp_receive(struct roce_qp *qp, struct roce_packet *segment);

/* The same for one from the wire, which may be marked, or be a congestion notification. */
void roce_qp_receive_packets(struct roce_qp *qp, struct roce_packet *segment);

/* Whether it has something still to send for the peer's requests. */
static inline bool roce_qp_owes(const struct roce_qp *qp)
{
    const struct roce_responder *rs = &qp->responder;

    return rs->running && (rs->unanswered || rs->reply || rs->refusal);
}

/* Whether that is nothing but the ACK of a whole message. */
static inline bool roce_qp_owes_only_ack(const struct roce_qp *qp)
{
    const struct roce_responder *rs = &qp->responder;

    return rs->running && rs->reply == ROCE_ACK && !rs->unanswered && !rs->refusal &&
           !rs->in_message && !qp->owes_notification;
}

/* No request is under way in either direction, and no reply is owed. */
bool roce_qp_is_idle(const struct roce_qp *qp);

/* Counts an ACK timeout that is_silent put off, unless anything has happened since. */
void roce_qp_time_out(struct roce_qp *qp, uint32_t epoch);

/* The peer has a receive now. Ends the wait after an RNR NAK, where retries are not counted. */
void roce_qp_resume(struct roce_qp *qp);
