/* Parses and builds RoCEv2 packets. */
#include "engine/wire/codec.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

/* What follows the base header. */
enum part {
    DETH = 1 << 0,
    RETH = 1 << 1,
    ATOMIC_ETH = 1 << 2,
    AETH = 1 << 3,
    ATOMIC_ACK_ETH = 1 << 4,
    IMMDT = 1 << 5,    /* immediate data and the key to invalidate share this place */
    RESERVED = 1 << 6, /* of a congestion notification */
    XRCETH = 1 << 7,
    FETH = 1 << 8,
    WORD = 1 << 9, /* an atomic write's payload, which is bytes and not a number */
    PAYLOAD = 1 << 10,
};

enum {
    DEFAULT_PKEY = 0xffff,
    PKEY_BASE = 0x7fff,
    BTH_SOLICITED = 0x80,
    BTH_VERSION = 0x0f,
    BTH_PAD_SHIFT = 4,
    BTH_BECN = 1 << 30,
    RESERVED_BYTES = 16,
    BTH_ACK_REQUEST_SHIFT = 31,
};

static unsigned parts_of(const struct roce_packet *packet)
{
    /* Those of every packet of an operation, and those that only its first or its last has. */
    static const struct {
        uint16_t always, first, last;
    } parts[] = {
        [ROCE_SEND] = {.always = PAYLOAD},
        [ROCE_WRITE] = {PAYLOAD, .first = RETH},
        [ROCE_READ] = {.always = RETH},
        [ROCE_COMPARE_SWAP] = {.always = ATOMIC_ETH},
        [ROCE_FETCH_ADD] = {.always = ATOMIC_ETH},
        [ROCE_ATOMIC_WRITE] = {.always = RETH | WORD},
        [ROCE_FLUSH] = {.always = FETH | RETH},
        [ROCE_READ_RESPONSE] = {PAYLOAD, AETH, AETH},
        [ROCE_ACKNOWLEDGE] = {.always = AETH},
        [ROCE_ATOMIC_ACKNOWLEDGE] = {.always = AETH | ATOMIC_ACK_ETH},
        [ROCE_UNKNOWN] = {.always = PAYLOAD},
        [ROCE_CONGESTION] = {.always = RESERVED},
    };
    uint8_t operation = packet->operation, flags = packet->flags;

    return parts[operation].always | (flags & ROCE_FIRST ? parts[operation].first : 0) |
           (flags & ROCE_LAST ? parts[operation].last : 0) |
           (flags & (ROCE_IMMEDIATE | ROCE_INVALIDATE) ? IMMDT : 0) |
           (packet->service == ROCE_UD ? DETH : 0) |
           (packet->service == ROCE_XRC && operation < ROCE_LOCAL ? XRCETH : 0);
}

static size_t header_size(unsigned parts)
{
    static const uint8_t sizes[] = {8, 16, 28, 4, 8, 4, RESERVED_BYTES, 4, 4, 8};
    size_t size = ROCE_BTH_SIZE;

    for (parts &= ~PAYLOAD; parts; parts &= parts - 1)
        size += sizes[__builtin_ctz(parts)];
    return size;
}

static uint32_t take32(uint8_t **cursor)
{
    uint32_t value;

    memcpy(&value, *cursor, sizeof(value));
    *cursor += sizeof(value);
    return be32toh(value);
}

static uint64_t take64(uint8_t **cursor)
{
    uint64_t high = take32(cursor);

    return high << 32 | take32(cursor);
}

static uint8_t *put32(uint8_t *cursor, uint32_t value)
{
    value = htobe32(value);
    memcpy(cursor, &value, sizeof(value));
    return cursor + sizeof(value);
}

static uint8_t *put64(uint8_t *cursor, uint64_t value)
{
    return put32(put32(cursor, value >> 32), value);
}

static void parse_extensions(struct roce_packet *packet, unsigned parts, uint8_t *cursor)
{
    if (parts & XRCETH)
        packet->srq = take32(&cursor) & ROCE_PSN_MASK;
    if (parts & FETH)
        packet->operand = take32(&cursor);
    if (parts & DETH) {
        packet->qkey = take32(&cursor);
        packet->source_qpn = take32(&cursor) & ROCE_PSN_MASK;
    }
    if (parts & (RETH | ATOMIC_ETH)) {
        packet->address = take64(&cursor);
        packet->rkey = take32(&cursor);
    }
    if (parts & RETH)
        packet->dma_length = take32(&cursor);
    if (parts & AETH) {
        packet->syndrome = *cursor;
        packet->msn = take32(&cursor) & ROCE_PSN_MASK;
    }
    if (parts & (ATOMIC_ETH | ATOMIC_ACK_ETH))
        packet->operand = take64(&cursor);
    if (parts & ATOMIC_ETH)
        packet->compare = take64(&cursor);
    if (parts & IMMDT)
        packet->immediate = take32(&cursor);
    if (parts & WORD) {
        memcpy(&packet->operand, cursor, sizeof(packet->operand));
        cursor += sizeof(packet->operand);
    }
    packet->payload = cursor;
}

static uint8_t *build_extensions(const struct roce_packet *packet, unsigned parts, uint8_t *cursor)
{
    if (parts & XRCETH)
        cursor = put32(cursor, packet->srq & ROCE_PSN_MASK);
    if (parts & FETH)
        cursor = put32(cursor, packet->operand);
    if (parts & DETH) {
        cursor = put32(cursor, packet->qkey);
        cursor = put32(cursor, packet->source_qpn);
    }
    if (parts & (RETH | ATOMIC_ETH)) {
        cursor = put64(cursor, packet->address);
        cursor = put32(cursor, packet->rkey);
    }
    if (parts & RETH)
        cursor = put32(cursor, packet->dma_length);
    if (parts & AETH)
        cursor = put32(cursor, (uint32_t)packet->syndrome << 24 | (packet->msn & ROCE_PSN_MASK));
    if (parts & (ATOMIC_ETH | ATOMIC_ACK_ETH))
        cursor = put64(cursor, packet->operand);
    if (parts & ATOMIC_ETH)
        cursor = put64(cursor, packet->compare);
    if (parts & IMMDT)
        cursor = put32(cursor, packet->immediate);
    if (parts & WORD)
        cursor = mempcpy(cursor, &packet->operand, sizeof(packet->operand));
    if (parts & RESERVED)
        cursor = (uint8_t *)memset(cursor, 0, RESERVED_BYTES) + RESERVED_BYTES;
    return cursor;
}

int roce_packet_parse(struct roce_packet *packet, uint8_t *bytes, size_t size)
{
    if (size < ROCE_BTH_SIZE + ROCE_ICRC_SIZE || size > ROCE_MAX_PACKET || size % 4 ||
        bytes[1] & BTH_VERSION)
        return -EBADMSG;

    *packet = (struct roce_packet){.opcode = bytes[0], .mtu = ROCE_MAX_MTU};
    roce_opcode_describe(bytes[0], packet);
    unsigned parts = parts_of(packet);
    size_t overhead = header_size(parts) + (bytes[1] >> BTH_PAD_SHIFT & 3) + ROCE_ICRC_SIZE;
    if (size < overhead || size - overhead > (parts & PAYLOAD ? ROCE_MAX_MTU : 0))
        return -EBADMSG;

    uint8_t *cursor = bytes;
    if ((take32(&cursor) & PKEY_BASE) != PKEY_BASE)
        return -EACCES;
    uint32_t qpn = take32(&cursor);
    uint32_t psn = take32(&cursor);
    packet->flags |= (bytes[1] & BTH_SOLICITED ? ROCE_SOLICITED : 0) |
                     (psn >> BTH_ACK_REQUEST_SHIFT ? ROCE_ACK_REQUEST : 0);
    packet->qpn = qpn & ROCE_PSN_MASK;
    packet->psn = psn & ROCE_PSN_MASK;
    packet->length = size - overhead;
    parse_extensions(packet, parts, cursor);
    return 0;
}

size_t roce_packet_build(const struct roce_packet *packet, uint8_t *bytes)
{
    uint32_t pad = -packet->length & 3;
    uint32_t second = (packet->flags & ROCE_SOLICITED ? BTH_SOLICITED : 0) | pad << BTH_PAD_SHIFT;
    uint32_t ack_request = !!(packet->flags & ROCE_ACK_REQUEST);
    uint8_t *cursor = bytes;
    cursor = put32(cursor, (uint32_t)roce_opcode_of(packet) << 24 | second << 16 | DEFAULT_PKEY);
    cursor = put32(cursor, (packet->qpn & ROCE_PSN_MASK) |
                               (packet->operation == ROCE_CONGESTION ? BTH_BECN : 0));
    cursor = put32(cursor, ack_request << BTH_ACK_REQUEST_SHIFT | (packet->psn & ROCE_PSN_MASK));

    cursor = build_extensions(packet, parts_of(packet), cursor);
    if (packet->length)
        cursor = mempcpy(cursor, packet->payload, packet->length);
    memset(cursor, 0, pad);
    return cursor - bytes + pad + ROCE_ICRC_SIZE;
}
