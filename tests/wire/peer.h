/* A peer made of a UDP socket, which sends the device whatever a test likes. */
#pragma once

#include "engine/wire/codec.h"

/* The last byte of its address. The rest is that of the device's. */
enum peer {
    PEER_CONNECTED = 8,
    PEER_OTHER = 9,
};

struct peer_reply {
    struct roce_packet packet;
    int traffic_class, hop_limit;
};

void peer_open(const uint8_t device_gid[16]);
void peer_close(void);

/* Sets the traffic class of what PEER_CONNECTED sends. */
void peer_mark(int traffic_class);

/* Fills in the ICRC, as right for a packet from `peer`. */
void peer_seal(enum peer peer, uint8_t *bytes, size_t size);
void peer_seal_with_id(enum peer peer, uint8_t *bytes, size_t size, uint16_t id);

/* Sends packets of `size` bytes, but for a shorter last one, as one datagram. */
void peer_send_joined(const uint8_t *bytes, size_t total, uint16_t size);

void peer_send(enum peer peer, const uint8_t *bytes, size_t size);

/* The next packet for PEER_CONNECTED. Its payload lasts until the next call. */
struct peer_reply peer_receive(void);
