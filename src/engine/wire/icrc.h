/* The invariant CRC, which covers a packet and the IP and UDP fields that routers leave alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/transport/packet.h"

enum {
    ROCE_IPV4_HEADERS = 20 + 8, /* IP, which has no options in RoCEv2, and UDP */
    ROCE_IPV6_HEADERS = 40 + 8,
};

/*
 * In all three, `headers` is the IP and UDP headers, and `packet` is the UDP payload: a base
 * transport header at least, with the ICRC as its last four bytes.
 */

/* Fills in the ICRC. */
void roce_icrc_seal(const uint8_t *headers, uint8_t *packet, size_t size);

/* Checks all 32 bits. */
bool roce_icrc_check(const uint8_t *headers, const uint8_t *packet, size_t size);

/*
 * For IPv4 headers whose identification is unknown, as behind a UDP socket: stores in them the one
 * that makes the ICRC right, or returns false if none does. That leaves a check of 16 bits.
 */
bool roce_icrc_recover_id(uint8_t *headers, const uint8_t *packet, size_t size);

/* What kind of identification that call has found. */
enum roce_identification roce_icrc_class_of_id(const uint8_t *headers);

/* What a connection's packets have shown of the identifications that its peer sends. */
enum icrc_peer {
    ICRC_PEER_NEW,
    ICRC_PEER_SEEN_ZERO,
    ICRC_PEER_SOCKET, /* it counts from 0 in each datagram, which leaves 26 bits of check */
    ICRC_PEER_DOUBTED,
    ICRC_PEER_OTHER,
};

/*
 * Returns false for a packet whose ICRC fits only an identification that this peer does not send.
 * Two of those in a row are taken to show that it does.
 */
bool roce_icrc_fits_peer(enum icrc_peer *peer, enum roce_identification identification);
