/* The table of opcodes. */
#include "engine/transport/packet.h"

#include "base/macros.h"

enum {
    RC = 1 << ROCE_RC | 1 << ROCE_XRC,
    CONNECTED = RC | 1 << ROCE_UC,
    ANY = CONNECTED | 1 << ROCE_UD,
    OPCODE_FLAGS = ROCE_ONLY | ROCE_IMMEDIATE | ROCE_INVALIDATE,
    OPCODES = 32, /* for each service */
};

// clang-format off
#define OPCODE_LIST(X)                                          \
    X(0x00, CONNECTED, SEND, ROCE_FIRST)                        \
    X(0x01, CONNECTED, SEND, 0)                                 \
    X(0x02, CONNECTED, SEND, ROCE_LAST)                         \
    X(0x03, CONNECTED, SEND, ROCE_LAST | ROCE_IMMEDIATE)        \
    X(0x04, ANY, SEND, ROCE_ONLY)                               \
    X(0x05, ANY, SEND, ROCE_ONLY | ROCE_IMMEDIATE)              \
    X(0x06, CONNECTED, WRITE, ROCE_FIRST)                       \
    X(0x07, CONNECTED, WRITE, 0)                                \
    X(0x08, CONNECTED, WRITE, ROCE_LAST)                        \
    X(0x09, CONNECTED, WRITE, ROCE_LAST | ROCE_IMMEDIATE)       \
    X(0x0a, CONNECTED, WRITE, ROCE_ONLY)                        \
    X(0x0b, CONNECTED, WRITE, ROCE_ONLY | ROCE_IMMEDIATE)       \
    X(0x0c, RC, READ, ROCE_ONLY)                                \
    X(0x0d, RC, READ_RESPONSE, ROCE_FIRST)                      \
    X(0x0e, RC, READ_RESPONSE, 0)                               \
    X(0x0f, RC, READ_RESPONSE, ROCE_LAST)                       \
    X(0x10, RC, READ_RESPONSE, ROCE_ONLY)                       \
    X(0x11, RC, ACKNOWLEDGE, ROCE_ONLY)                         \
    X(0x12, RC, ATOMIC_ACKNOWLEDGE, ROCE_ONLY)                  \
    X(0x13, RC, COMPARE_SWAP, ROCE_ONLY)                        \
    X(0x14, RC, FETCH_ADD, ROCE_ONLY)                           \
    X(0x16, RC, SEND, ROCE_LAST | ROCE_INVALIDATE)              \
    X(0x17, RC, SEND, ROCE_ONLY | ROCE_INVALIDATE)              \
    X(0x1c, RC, FLUSH, ROCE_ONLY)                               \
    X(0x1d, RC, ATOMIC_WRITE, ROCE_ONLY)
// clang-format on

#define BY_CODE(code, services, operation, flags)                                                  \
    [code] = {code, services, ROCE_##operation, flags},
#define BY_MEANING(code, services, operation, flags)                                               \
    [ROCE_##operation][flags] = {code, services, ROCE_##operation, flags},

static const struct opcode {
    uint8_t code, services, operation, flags;
} by_code[OPCODES] = {OPCODE_LIST(BY_CODE)},
  by_meaning[ROCE_UNKNOWN][OPCODE_FLAGS + 1] = {OPCODE_LIST(BY_MEANING)};

int roce_opcode_of(const struct roce_packet *segment)
{
    if (unlikely(segment->operation >= ROCE_UNKNOWN || segment->service > ROCE_XRC))
        return segment->operation == ROCE_CONGESTION ? ROCE_OPCODE_CNP : -1;
    const struct opcode *row = by_meaning[segment->operation];
    const struct opcode *whole = &row[segment->flags & OPCODE_FLAGS];

    if (unlikely(!(whole->services >> segment->service & 1)))
        return -1;
    return segment->service * OPCODES +
           (segment->length > segment->mtu ? row[segment->flags & ROCE_FIRST] : *whole).code;
}

void roce_opcode_describe(uint8_t opcode, struct roce_packet *packet)
{
    const struct opcode *row = &by_code[opcode % OPCODES];
    bool known = row->services >> (opcode / OPCODES) & 1;

    packet->service = opcode / OPCODES;
    packet->operation = known ? row->operation : ROCE_UNKNOWN;
    packet->flags = known ? row->flags : ROCE_ONLY;
    if (unlikely(opcode == ROCE_OPCODE_CNP)) {
        packet->service = ROCE_RC; /* it serves UC too */
        packet->operation = ROCE_CONGESTION;
    }
}
