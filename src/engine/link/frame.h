/* The layout of a pair of rings in shared memory, and of the frames that pass through them. */
#pragma once

#include <stdatomic.h>

#include "engine/link/route.h"
#include "engine/transport/packet.h"

enum {
    FRAME_UNIT = 64,
    RING_CONTROLS_BYTES = 4096, /* the two controls; then the two rings, of equal size */
};

/* The operations that only rings have, beside enum roce_operation. */
enum frame_operation {
    FRAME_SKIP = ROCE_CONGESTION + 1, /* the next frame is at the ring's start */
    FRAME_INQUIRY,                    /* is the queue pair still going to answer? */
    FRAME_NOTHING_OWED,               /* it is not. `msn` is the inquiry's. */
    FRAME_READY,                      /* a queue pair that sent an RNR NAK has a receive now */
    FRAME_TURN,                       /* from the adapter to an XRC SRQ: see rdma/xrc.h */
};

/*
 * The flags of a FRAME_TURN. Its `source_qpn` is the receive queue pair. That one's access flags
 * are in `key`, its read depth in `extent` and its RNR timer in `syndrome`.
 */
enum frame_turn {
    TURN_STARTS = 1 << 0,  /* requests follow from `psn` on, after `number` messages */
    TURN_FORGETS = 1 << 1, /* first, what the SRQ knew of that queue pair is void */
};

/*
 * One segment. A datagram's route takes the next unit, and payload that does not fit `small`
 * comes after that.
 */
struct frame {
    /* Its position in the stream, masked by the secret so that old payload cannot pass for one. */
    _Atomic uint64_t stamp;
    struct frame_header {
        uint8_t service, operation, flags, syndrome;
        uint16_t mtu;
        uint16_t addresses; /* a hash of a connection's two GIDs; on an uplink, its ECN bits */
        uint32_t qpn, source_qpn, psn, length;
        uint32_t key;    /* the rkey, or a datagram's Q_Key */
        uint32_t number; /* the immediate, the key to invalidate, or the MSN */
        uint64_t address;
        uint64_t extent; /* the DMA length, or what an atomic compares */
        uint64_t small;  /* up to 8 bytes of payload, or an atomic's operand */
    } header;
};

_Static_assert(sizeof(struct frame) == FRAME_UNIT && sizeof(struct route) <= FRAME_UNIT,
               "each takes one cache line");

/* What a ring's reader wants to be woken for. */
enum ring_sleep {
    RING_AWAKE,
    RING_DOZING, /* anything but a plain ACK */
    RING_ASLEEP,
};

/* Memory of the reader's that the writer may store to itself: see rdma/direct_write.h. */
struct ring_offer {
    _Atomic uint64_t anchor; /* set after the terms, or 0 */
    struct ring_terms {
        uint32_t qpn, source_qpn, key, mtu, length;
        uint64_t address; /* that the first byte is known by */
        uint64_t place;   /* in the reader's process */
    } terms;
    _Atomic int32_t writer; /* the thread that is storing, or 0 */
};

/*
 * The writer stamps a frame, fences, and reads `sleep`. The reader sets `sleep`, fences, and looks
 * for a frame. So one sees the other. `wants_room` and `consumed` pair in the same way. Whoever
 * clears a wish wakes the other side.
 */
struct ring_control {
    _Alignas(128) _Atomic uint64_t consumed;
    _Alignas(128) _Atomic uint32_t sleep;
    _Atomic uint32_t wants_room;
    uint64_t secret;
    _Alignas(128) struct ring_offer offer;
};
