/* What the requester and the responder share: the burst being built, the timer, and counting. */
#pragma once

#include "transport/qp.h"

/* The most packets in one turn: four full segmented datagrams at MTU 4096, or one at 1024. */
enum {
    ROCE_TURN_PACKETS = 60,
};

static inline unsigned roce_turn_room(const struct roce_qp *qp)
{
    return ROCE_TURN_PACKETS - qp->port->burst.count;
}

/* Adds a packet to the burst and returns the place for its payload. */
static inline struct iovec roce_turn_add(struct roce_qp *qp, struct roce_packet *packet)
{
    struct roce_burst *burst = &qp->port->burst;

    packet->service = qp->service;
    packet->qpn = qp->peer_qpn;
    size_t size = roce_packet_build(packet, burst->bytes + burst->size);
    burst->sizes[burst->count++] = size;
    burst->size += size;
    return (struct iovec){packet->payload, packet->length};
}

/* Takes the last `count` packets back. */
static inline void roce_turn_undo(struct roce_qp *qp, unsigned count)
{
    struct roce_burst *burst = &qp->port->burst;

    while (count--)
        burst->size -= burst->sizes[--burst->count];
}

static inline void roce_turn_flush(struct roce_qp *qp)
{
    struct roce_burst *burst = &qp->port->burst;

    if (burst->count)
        qp->port->ops->transmit(qp, burst);
    burst->count = 0;
    burst->size = 0;
}

/* Deadlines mostly move later, so the timer is left to fire early and is then set again. */
static inline void roce_wake_by(struct roce_qp *qp, uint64_t deadline)
{
    if (!deadline || (qp->timer && qp->timer <= deadline))
        return;
    qp->timer = deadline;
    qp->port->ops->set_timer(qp, deadline);
}

static inline void roce_count(struct roce_qp *qp, enum roce_event event)
{
    qp->port->ops->count(qp, event);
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

/* Whether an operation is answered with data, and so counts against the read depth. */
static inline bool roce_fetches(enum roce_operation operation)
{
    return operation == ROCE_READ || operation == ROCE_COMPARE_SWAP || operation == ROCE_FETCH_ADD;
}
