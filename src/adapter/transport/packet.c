/* Parses and builds RoCEv2 packets from one table of opcodes. */
#include "transport/packet.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

/* What follows the base header, in wire order. */
enum part {
    DETH = 1 << 0,
    RETH = 1 << 1,
    ATOMIC_ETH = 1 << 2,
    AETH = 1 << 3,
    ATOMIC_ACK_ETH = 1 << 4,
    IMMDT = 1 << 5, /* immediate data and the key to invalidate share this place */
    PAYLOAD = 1 << 6,
};

enum {
    RC = 1 << ROCE_RC,
    CONNECTED = RC | 1 << ROCE_UC,
    ANY = CONNECTED | 1 << ROCE_UD,
    OPCODE_FLAGS = ROCE_ONLY | ROCE_IMMEDIATE | ROCE_INVALIDATE,
    OPCODES = 32, /* for each service */
    DEFAULT_PKEY = 0xffff,
    PKEY_BASE = 0x7fff,
    BTH_SOLICITED = 0x80,
    BTH_VERSION = 0x0f,
    BTH_PAD_SHIFT = 4,
    BTH_ACK_REQUEST_SHIFT = 31,
};

static const struct opcode {
    uint8_t services;
    uint8_t operation;
    uint8_t flags;
    uint8_t parts;
} opcodes[OPCODES] = {
    [0x00] = {CONNECTED, ROCE_SEND, ROCE_FIRST, PAYLOAD},
    [0x01] = {CONNECTED, ROCE_SEND, 0, PAYLOAD},
    [0x02] = {CONNECTED, ROCE_SEND, ROCE_LAST, PAYLOAD},
    [0x03] = {CONNECTED, ROCE_SEND, ROCE_LAST | ROCE_IMMEDIATE, IMMDT | PAYLOAD},
    [0x04] = {ANY, ROCE_SEND, ROCE_ONLY, PAYLOAD},
    [0x05] = {ANY, ROCE_SEND, ROCE_ONLY | ROCE_IMMEDIATE, IMMDT | PAYLOAD},
    [0x06] = {CONNECTED, ROCE_WRITE, ROCE_FIRST, RETH | PAYLOAD},
    [0x07] = {CONNECTED, ROCE_WRITE, 0, PAYLOAD},
    [0x08] = {CONNECTED, ROCE_WRITE, ROCE_LAST, PAYLOAD},
    [0x09] = {CONNECTED, ROCE_WRITE, ROCE_LAST | ROCE_IMMEDIATE, IMMDT | PAYLOAD},
    [0x0a] = {CONNECTED, ROCE_WRITE, ROCE_ONLY, RETH | PAYLOAD},
    [0x0b] = {CONNECTED, ROCE_WRITE, ROCE_ONLY | ROCE_IMMEDIATE, RETH | IMMDT | PAYLOAD},
    [0x0c] = {RC, ROCE_READ, ROCE_ONLY, RETH},
    [0x0d] = {RC, ROCE_READ_RESPONSE, ROCE_FIRST, AETH | PAYLOAD},
    [0x0e] = {RC, ROCE_READ_RESPONSE, 0, PAYLOAD},
    [0x0f] = {RC, ROCE_READ_RESPONSE, ROCE_LAST, AETH | PAYLOAD},
    [0x10] = {RC, ROCE_READ_RESPONSE, ROCE_ONLY, AETH | PAYLOAD},
    [0x11] = {RC, ROCE_ACKNOWLEDGE, ROCE_ONLY, AETH},
    [0x12] = {RC, ROCE_ATOMIC_ACKNOWLEDGE, ROCE_ONLY, AETH | ATOMIC_ACK_ETH},
    [0x13] = {RC, ROCE_COMPARE_SWAP, ROCE_ONLY, ATOMIC_ETH},
    [0x14] = {RC, ROCE_FETCH_ADD, ROCE_ONLY, ATOMIC_ETH},
    [0x16] = {RC, ROCE_SEND, ROCE_LAST | ROCE_INVALIDATE, IMMDT | PAYLOAD},
    [0x17] = {RC, ROCE_SEND, ROCE_ONLY | ROCE_INVALIDATE, IMMDT | PAYLOAD},
};

static const struct opcode unknown = {0, ROCE_UNKNOWN, ROCE_ONLY, PAYLOAD};

static size_t header_size(unsigned parts)
{
    static const uint8_t sizes[] = {8, 16, 28, 4, 8, 4};
    size_t size = ROCE_BTH_SIZE;

    for (unsigned i = 0; i < sizeof(sizes); i++)
        size += parts >> i & 1 ? sizes[i] : 0;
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

static void put32(uint8_t **cursor, uint32_t value)
{
    value = htobe32(value);
    memcpy(*cursor, &value, sizeof(value));
    *cursor += sizeof(value);
}

static void put64(uint8_t **cursor, uint64_t value)
{
    put32(cursor, value >> 32);
    put32(cursor, value);
}

static void parse_extensions(struct roce_packet *packet, unsigned parts, uint8_t *cursor)
{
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
    packet->payload = cursor;
}

static uint8_t *build_extensions(const struct roce_packet *packet, unsigned parts, uint8_t *cursor)
{
    if (parts & DETH) {
        put32(&cursor, packet->qkey);
        put32(&cursor, packet->source_qpn);
    }
    if (parts & (RETH | ATOMIC_ETH)) {
        put64(&cursor, packet->address);
        put32(&cursor, packet->rkey);
    }
    if (parts & RETH)
        put32(&cursor, packet->dma_length);
    if (parts & AETH)
        put32(&cursor, (uint32_t)packet->syndrome << 24 | (packet->msn & ROCE_PSN_MASK));
    if (parts & (ATOMIC_ETH | ATOMIC_ACK_ETH))
        put64(&cursor, packet->operand);
    if (parts & ATOMIC_ETH)
        put64(&cursor, packet->compare);
    if (parts & IMMDT)
        put32(&cursor, packet->immediate);
    return cursor;
}

int roce_packet_parse(struct roce_packet *packet, uint8_t *bytes, size_t size)
{
    if (size < ROCE_BTH_SIZE + ROCE_ICRC_SIZE || size > ROCE_MAX_PACKET || size % 4 ||
        bytes[1] & BTH_VERSION)
        return -EBADMSG;

    unsigned service = bytes[0] / OPCODES;
    const struct opcode *opcode = &opcodes[bytes[0] % OPCODES];
    if (!(opcode->services >> service & 1))
        opcode = &unknown;

    unsigned parts = opcode->parts | (service == ROCE_UD ? DETH : 0);
    size_t overhead = header_size(parts) + (bytes[1] >> BTH_PAD_SHIFT & 3) + ROCE_ICRC_SIZE;
    if (size < overhead || size - overhead > (parts & PAYLOAD ? ROCE_MAX_MTU : 0))
        return -EBADMSG;

    uint8_t *cursor = bytes;
    if ((take32(&cursor) & PKEY_BASE) != PKEY_BASE)
        return -EACCES;
    uint32_t qpn = take32(&cursor);
    uint32_t psn = take32(&cursor);
    *packet = (struct roce_packet){
        .opcode = bytes[0],
        .service = service,
        .operation = opcode->operation,
        .flags = opcode->flags | (bytes[1] & BTH_SOLICITED ? ROCE_SOLICITED : 0) |
                 (psn >> BTH_ACK_REQUEST_SHIFT ? ROCE_ACK_REQUEST : 0),
        .qpn = qpn & ROCE_PSN_MASK,
        .psn = psn & ROCE_PSN_MASK,
        .length = size - overhead,
    };
    parse_extensions(packet, parts, cursor);
    return 0;
}

size_t roce_packet_build(struct roce_packet *packet, uint8_t *bytes)
{
    uint32_t code = 0;
    while (code < OPCODES - 1 && (opcodes[code].operation != packet->operation ||
                                  opcodes[code].flags != (packet->flags & OPCODE_FLAGS)))
        code++;

    uint32_t pad = -packet->length & 3;
    uint32_t second = (packet->flags & ROCE_SOLICITED ? BTH_SOLICITED : 0) | pad << BTH_PAD_SHIFT;
    uint32_t ack_request = !!(packet->flags & ROCE_ACK_REQUEST);
    uint8_t *cursor = bytes;
    put32(&cursor,
          ((uint32_t)packet->service * OPCODES + code) << 24 | second << 16 | DEFAULT_PKEY);
    put32(&cursor, packet->qpn & ROCE_PSN_MASK);
    put32(&cursor, ack_request << BTH_ACK_REQUEST_SHIFT | (packet->psn & ROCE_PSN_MASK));

    unsigned parts = opcodes[code].parts | (packet->service == ROCE_UD ? DETH : 0);
    packet->payload = build_extensions(packet, parts, cursor);
    if (pad)
        memset(packet->payload + packet->length, 0, pad);
    return packet->payload - bytes + packet->length + pad + ROCE_ICRC_SIZE;
}
