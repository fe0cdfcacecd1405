/* RoCEv2 packets as the transport sees them, whatever link they travel on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ROCE_MIN_MTU = 256,
    ROCE_MAX_MTU = 4096,

    ROCE_PSN_MASK = 0xffffff,
    ROCE_PSN_HALF = 0x800000,
    ROCE_OPCODE_FLUSH = 0x1c,
    ROCE_OPCODE_CNP = 0x81,
    ROCE_MULTICAST_QPN = 0xffffff,
};

#define ROCE_MAX_MESSAGE (1U << 31)

/* The top three bits of an opcode. */
enum roce_service {
    ROCE_RC = 0,
    ROCE_UC = 1,
    ROCE_UD = 3,
    ROCE_XRC = 5, /* on the wire only: the adapter shows it to engines as RC */
};

enum roce_operation {
    ROCE_SEND,
    ROCE_WRITE,
    ROCE_READ,
    ROCE_COMPARE_SWAP,
    ROCE_FETCH_ADD,
    ROCE_ATOMIC_WRITE, /* this and the next are answered as a read of no bytes is */
    ROCE_FLUSH,
    ROCE_LOCAL, /* a work request that sends nothing: bind, invalidate */
    ROCE_READ_RESPONSE,
    ROCE_ACKNOWLEDGE,
    ROCE_ATOMIC_ACKNOWLEDGE,
    ROCE_UNKNOWN,    /* reserved, or an operation that this transport lacks */
    ROCE_CONGESTION, /* a congestion notification, or CNP, which has no PSN */
};

/* The two low bits of the traffic class. */
enum roce_ecn {
    ROCE_ECN_NONE = 0,
    ROCE_ECN_CAPABLE = 2,
    ROCE_ECN_CONGESTED = 3,
    ROCE_ECN_MASK = 3,
};

/* IPv4's identification, which the ICRC covers. Behind a socket it is found from the ICRC. */
enum roce_identification {
    ROCE_ID_SEEN, /* or the packet has none */
    ROCE_ID_ZERO,
    ROCE_ID_SMALL, /* it could be a packet's place in a burst */
    ROCE_ID_ANY,
};

enum roce_flag {
    ROCE_FIRST = 1 << 0, /* "only" is first and last, "middle" is neither */
    ROCE_LAST = 1 << 1,
    ROCE_IMMEDIATE = 1 << 2,
    ROCE_INVALIDATE = 1 << 3,
    ROCE_SOLICITED = 1 << 4,
    ROCE_ACK_REQUEST = 1 << 5,
    ROCE_FENCE = 1 << 6,  /* work requests only */
    ROCE_PLACED = 1 << 7, /* rings only: its sender has stored this write, and needs no ACK */
    ROCE_ONLY = ROCE_FIRST | ROCE_LAST,
};

/* AETH syndromes: a kind in the top three bits, and a credit, timer or cause below. */
enum {
    ROCE_SYNDROME_KIND = 0xe0,
    ROCE_KIND_ACK = 0x00,
    ROCE_KIND_RNR = 0x20,
    ROCE_KIND_NAK = 0x60,
    ROCE_ACK = 0x1f, /* "no credit count": the requester may send at will */
    ROCE_NAK_SEQUENCE = 0x60,
    ROCE_NAK_INVALID_REQUEST = 0x61,
    ROCE_NAK_ACCESS = 0x62,
    ROCE_NAK_OPERATION = 0x63,
};

enum {
    /* Ours alone: as an RNR NAK's MSN, it says that the program is stopped, and uses no retry. */
    ROCE_MSN_STOPPED = 0xfffffe,
};

/*
 * A packet, in host byte order. With more payload than `mtu` it is a segment: it stands for as many
 * packets of one message in a row, with the flags of the first and the last.
 */
struct roce_packet {
    uint8_t service;   /* enum roce_service */
    uint8_t operation; /* enum roce_operation */
    uint8_t flags;     /* enum roce_flag */
    uint8_t syndrome;

    uint8_t opcode; /* of the first packet, as it arrived */
    uint16_t mtu;   /* a power of two */
    uint32_t qpn;   /* of the destination */
    uint32_t psn;
    uint32_t msn;
    uint32_t immediate; /* or the key to invalidate */
    uint32_t rkey;
    uint32_t dma_length;
    union {
        uint32_t qkey;
        uint32_t srq; /* of an XRC request */
    };
    uint32_t source_qpn;
    uint32_t length;        /* of the payload, without padding */
    uint8_t ecn;            /* enum roce_ecn */
    uint8_t identification; /* enum roce_identification */
    uint64_t address;
    /* To swap in, add or write; a flush's FETH; in an atomic acknowledge, the original value. */
    uint64_t operand;
    uint64_t compare;
    uint8_t *payload;
};

static inline bool roce_is_atomic(enum roce_operation operation)
{
    return operation == ROCE_COMPARE_SWAP || operation == ROCE_FETCH_ADD;
}

/* Whether an operation has a response of its own, and so counts against the read depth. */
static inline bool roce_fetches(enum roce_operation operation)
{
    return operation >= ROCE_READ && operation <= ROCE_FLUSH;
}

/* The PSNs that a message of `length` bytes takes: one at least. */
static inline uint32_t roce_packet_count(uint32_t length, uint32_t mtu)
{
    return length ? ((length - 1) >> __builtin_ctz(mtu)) + 1 : 1;
}

static inline uint32_t roce_segment_packets(const struct roce_packet *segment)
{
    return roce_packet_count(segment->length, segment->mtu);
}

/* Takes the first `count` packets off a segment that has more, and returns them as another. */
static inline struct roce_packet roce_segment_cut(struct roce_packet *segment, uint32_t count)
{
    struct roce_packet front = *segment;

    front.flags &= ROCE_FIRST;
    front.length = count * segment->mtu;
    segment->flags &= ~ROCE_FIRST;
    segment->psn = (segment->psn + count) & ROCE_PSN_MASK;
    segment->length -= front.length;
    segment->payload += front.length;
    return front;
}

/* The opcode of a segment's first packet, or -1 if its service, operation and flags name none. */
int roce_opcode_of(const struct roce_packet *segment);

/* Sets the service, operation and flags that an opcode stands for. It may be ROCE_UNKNOWN. */
void roce_opcode_describe(uint8_t opcode, struct roce_packet *packet);
