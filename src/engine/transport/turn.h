/* What the requester and the responder share: sending, the timer, and counting. */
#pragma once

#include "engine/transport/qp.h"

enum {
    ROCE_TURN_PACKETS = 60,  /* four full segmented datagrams at MTU 4096, or one at 1024 */
    ROCE_HEADER_BYTES = 64,  /* about what a packet takes beside its payload */
    ROCE_TURN_BYTES = 65536, /* on a link that loses nothing */
};

/* The most packets that either half sends in one turn. */
static inline uint32_t roce_turn_budget(const struct roce_qp *qp)
{
    return qp->path ? ROCE_TURN_PACKETS : ROCE_TURN_BYTES >> __builtin_ctz(qp->mtu);
}

static inline uint32_t roce_segment_most(const struct roce_qp *qp)
{
    return ROCE_SEGMENT_BYTES >> __builtin_ctz(qp->mtu);
}

/* Addresses a segment, and finds room for its payload. */
static inline bool roce_reserve(struct roce_qp *qp, struct roce_packet *segment)
{
    segment->service = qp->service;
    segment->qpn = qp->peer_qpn;
    segment->mtu = qp->mtu;
    segment->psn &= ROCE_PSN_MASK;
    return roce_owner_reserve(qp, segment);
}

/* Sends the segment that was reserved last, and counts its payload against the rate. */
static inline void roce_transmit(struct roce_qp *qp, const struct roce_packet *segment)
{
    if (qp->path)
        qp->path->rate.sent += segment->length + ROCE_HEADER_BYTES;
    roce_owner_transmit(qp, segment);
}

/* Sends a packet that has no payload. False if there is no room. */
static inline bool roce_send(struct roce_qp *qp, struct roce_packet *packet)
{
    if (!roce_reserve(qp, packet))
        return false;
    roce_owner_transmit(qp, packet);
    return true;
}

/* Deadlines mostly move later, so the timer is left to fire early and is then set again. */
static inline void roce_wake_by(struct roce_qp *qp, uint64_t deadline)
{
    if (!deadline || (qp->timer && qp->timer <= deadline))
        return;
    qp->timer = deadline;
    roce_owner_set_timer(qp, deadline);
}

/* The 64-bit sequence number nearest to `near` whose low bits are `psn`. */
static inline uint64_t roce_psn_widen(uint64_t near, uint32_t psn)
{
    return near + ((psn - near + ROCE_PSN_HALF) & ROCE_PSN_MASK) - ROCE_PSN_HALF;
}

/* A first sequence number, with room below it for what roce_psn_widen() may return. */
static inline uint64_t roce_psn_origin(uint32_t psn)
{
    return psn | (ROCE_PSN_MASK + 1);
}
