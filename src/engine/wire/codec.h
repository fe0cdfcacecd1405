/* The InfiniBand transport headers that follow UDP in a RoCEv2 packet, parsed and built. */
#pragma once

#include "engine/transport/packet.h"

enum {
    ROCE_UDP_PORT = 4791,
    ROCE_BTH_SIZE = 12,
    ROCE_ICRC_SIZE = 4,
    ROCE_ACK_SIZE = ROCE_BTH_SIZE + 4 + ROCE_ICRC_SIZE,
    /* The longest headers, those of an XRC atomic request, and the ICRC. */
    ROCE_MAX_OVERHEAD = ROCE_BTH_SIZE + 4 + 28 + ROCE_ICRC_SIZE,
    ROCE_MAX_PACKET = ROCE_MAX_MTU + ROCE_MAX_OVERHEAD,
};

/*
 * Parses a UDP payload, which ends in an ICRC that is not checked here. `packet->payload` points
 * into `bytes`, and fields that the opcode does not carry are zero. Returns 0, -EBADMSG for a size
 * that does not fit the opcode or an unknown header version, or -EACCES for a partition other than
 * the default one.
 */
int roce_packet_parse(struct roce_packet *packet, uint8_t *bytes, size_t size);

/* Writes one packet, whose opcode exists. Returns its size, which leaves room for the ICRC. */
size_t roce_packet_build(const struct roce_packet *packet, uint8_t *bytes);

/* Whether two packets are an RC send or write, and an ACK: so their order does not matter to RC. */
static inline bool roce_is_answer_and_ack(const uint8_t *answer, const uint8_t *ack)
{
    enum {
        LAST_WRITE_OPCODE = 0x0b,
        ACK_OPCODE = 0x11
    };

    return answer[0] <= LAST_WRITE_OPCODE && ack[0] == ACK_OPCODE;
}
