/* RoCEv2 packets: the InfiniBand transport headers that follow UDP, parsed and built. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ROCE_UDP_PORT = 4791,
    ROCE_BTH_SIZE = 12,
    ROCE_ICRC_SIZE = 4,
    ROCE_MAX_MTU = 4096,
    /* The longest headers, those of an atomic request, and the ICRC. */
    ROCE_MAX_OVERHEAD = ROCE_BTH_SIZE + 28 + ROCE_ICRC_SIZE,
    ROCE_MAX_PACKET = ROCE_MAX_MTU + ROCE_MAX_OVERHEAD,
    ROCE_PSN_MASK = 0xffffff,
    ROCE_PSN_HALF = 0x800000,
    ROCE_OPCODE_CNP = 0x81, /* a congestion notification */
};

#define ROCE_MAX_MESSAGE (1U << 31)

/* The top three bits of an opcode. */
enum roce_service {
    ROCE_RC = 0,
    ROCE_UC = 1,
    ROCE_UD = 3,
};

enum roce_operation {
    ROCE_SEND,
    ROCE_WRITE,
    ROCE_READ,
    ROCE_COMPARE_SWAP,
    ROCE_FETCH_ADD,
    ROCE_LOCAL, /* a work request that sends nothing: bind, invalidate */
    ROCE_READ_RESPONSE,
    ROCE_ACKNOWLEDGE,
    ROCE_ATOMIC_ACKNOWLEDGE,
    ROCE_UNKNOWN, /* reserved, or an operation that this transport lacks */
};

enum roce_flag {
    ROCE_FIRST = 1 << 0, /* "only" is first and last, "middle" is neither */
    ROCE_LAST = 1 << 1,
    ROCE_IMMEDIATE = 1 << 2,
    ROCE_INVALIDATE = 1 << 3,
    ROCE_SOLICITED = 1 << 4,
    ROCE_ACK_REQUEST = 1 << 5,
    ROCE_FENCE = 1 << 6, /* work requests only */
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

/* One packet, in host byte order. Fields that its opcode does not carry are zero. */
struct roce_packet {
    uint8_t service;   /* enum roce_service */
    uint8_t operation; /* enum roce_operation */
    uint8_t flags;     /* enum roce_flag */
    uint8_t syndrome;
    uint8_t opcode; /* as it arrived; not used to build */
    uint32_t qpn;   /* of the destination */
    uint32_t psn;
    uint32_t msn;
    uint32_t immediate; /* or the key to invalidate */
    uint32_t rkey;
    uint32_t dma_length;
    uint32_t qkey;
    uint32_t source_qpn;
    uint32_t length; /* of the payload, without padding */
    uint64_t address;
    uint64_t operand; /* to swap in or add; in an atomic acknowledge, the original value */
    uint64_t compare;
    uint8_t *payload;
};

/*
 * Parses a UDP payload, which ends in an ICRC that is not checked here. `packet->payload` points
 * into `bytes`. Returns 0, -EBADMSG for a size that does not fit the opcode or an unknown header
 * version, or -EACCES for a partition other than the default one.
 */
int roce_packet_parse(struct roce_packet *packet, uint8_t *bytes, size_t size);

/*
 * Writes the headers and padding of `packet`, which must name an opcode that exists, and points
 * `packet->payload` at the room between them. Returns the size, with room for the ICRC.
 */
size_t roce_packet_build(struct roce_packet *packet, uint8_t *bytes);

/* The PSNs that a message of `length` bytes takes: one at least. */
static inline uint32_t roce_packet_count(uint32_t length, uint32_t mtu)
{
    return length ? (length - 1) / mtu + 1 : 1;
}
