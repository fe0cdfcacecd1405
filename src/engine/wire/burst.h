/* Packets that are about to go by one route, back to back, with their ICRCs still to fill. */
#pragma once

#include "engine/wire/codec.h"

enum {
    BURST_PACKETS = 64 /* a segment at the least MTU, and the most that the kernel cuts at once */
};

struct outgoing {
    uint8_t *bytes;
    uint16_t size;
    uint16_t bad_bit; /* one more than the bit to invert once the ICRC is in, or 0 */
};

struct burst {
    unsigned count;
    struct outgoing packets[BURST_PACKETS];
    uint8_t bytes[BURST_PACKETS * ROCE_MAX_PACKET];
};

static inline bool burst_has_room(const struct burst *burst, const struct roce_packet *segment)
{
    return burst->count + roce_segment_packets(segment) <= BURST_PACKETS;
}

/* Cuts a segment into packets. There is room. */
void burst_add(struct burst *burst, struct roce_packet segment);
