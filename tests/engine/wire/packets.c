/* Parsing and building packets, and the ICRC. frames.c compares them with rxe's. */
#include <errno.h>
#include <string.h>

#include "engine/wire/codec.h"
#include "engine/wire/icrc.h"
#include "support/test.h"

static uint8_t bytes[ROCE_MAX_PACKET + 4];

static size_t build(enum roce_operation operation, uint32_t length)
{
    static uint8_t payload[ROCE_MAX_MTU];
    const struct roce_packet packet = {.operation = operation,
                                       .flags = ROCE_ONLY,
                                       .mtu = ROCE_MAX_MTU,
                                       .length = length,
                                       .payload = payload};

    return roce_packet_build(&packet, bytes);
}

TEST(a_packet_is_built_again_from_what_was_parsed)
{
    struct rng rng = {test_seed()};
    unsigned known = 0;

    for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode++) {
        uint8_t again[ROCE_MAX_PACKET];
        struct roce_packet packet;
        size_t size = ROCE_BTH_SIZE + ROCE_ICRC_SIZE;

        rng_fill(&rng, bytes, ROCE_MAX_OVERHEAD);
        memcpy(bytes, (uint8_t[]){opcode, bytes[1] & 0x80, 0xff, 0xff, 0}, 5);
        bytes[8] &= 0x80;
        bytes[16] = opcode >> 5 == ROCE_UD ? 0 : bytes[16];
        bytes[12] = opcode >> 5 == ROCE_XRC ? 0 : bytes[12];
        while (roce_packet_parse(&packet, bytes, size) != 0)
            ck_assert_uint_le(size += 4, ROCE_MAX_OVERHEAD);
        if (packet.operation >= ROCE_UNKNOWN)
            continue;
        known++;
        ck_assert_uint_eq(roce_packet_build(&packet, again), size);
        ck_assert_mem_eq(again, bytes, size - ROCE_ICRC_SIZE);
    }
    ck_assert_uint_eq(known, 25 + 12 + 2 + 25); /* RC, UC, UD and XRC */
}

TEST(the_headers_of_flush_atomic_write_and_xrc_are_in_their_places)
{
    // clang-format off
    static const uint8_t xrc_flush[] = {
        0xbc, 0, 0xff, 0xff, 0, 0, 0, 5, 0, 0, 0, 6,
        0, 0xaa, 0xbb, 0xcc,                                  /* XRCETH */
        0, 0, 0, 0x12,                                        /* FETH: the region, persistently */
        0, 0, 0, 0, 0, 0, 0x10, 0, 0, 0, 0, 7, 0, 0, 0, 8,    /* RETH */
    }, atomic_write[] = {
        0x1d, 0, 0xff, 0xff, 0, 0, 0, 5, 0, 0, 0, 6,
        0, 0, 0, 0, 0, 0, 0x10, 0, 0, 0, 0, 7, 0, 0, 0, 8,
        'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h',
    };
    // clang-format on
    struct roce_packet packet = {
        ROCE_XRC,  ROCE_FLUSH,      ROCE_ONLY,       .mtu = ROCE_MAX_MTU, .qpn = 5,       .psn = 6,
        .rkey = 7, .dma_length = 8, .srq = 0xaabbcc, .address = 0x1000,   .operand = 0x12};

    ck_assert_uint_eq(roce_packet_build(&packet, bytes), sizeof(xrc_flush) + ROCE_ICRC_SIZE);
    ck_assert_mem_eq(bytes, xrc_flush, sizeof(xrc_flush));
    packet.service = ROCE_RC;
    packet.operation = ROCE_ATOMIC_WRITE;
    memcpy(&packet.operand, "abcdefgh", sizeof(packet.operand));
    ck_assert_uint_eq(roce_packet_build(&packet, bytes), sizeof(atomic_write) + ROCE_ICRC_SIZE);
    ck_assert_mem_eq(bytes, atomic_write, sizeof(atomic_write));
}

TEST(a_congestion_notification_has_the_becn_bit_and_16_reserved_bytes)
{
    const uint8_t expected[ROCE_BTH_SIZE + 16] = {0x81, 0, 0xff, 0xff, 0x40, 0x12, 0x34, 0x56};
    struct roce_packet packet = {.operation = ROCE_CONGESTION, .qpn = 0x123456};

    memset(bytes, 0xee, sizeof(bytes));
    ck_assert_uint_eq(roce_packet_build(&packet, bytes), sizeof(expected) + ROCE_ICRC_SIZE);
    ck_assert_mem_eq(bytes, expected, sizeof(expected));
    ck_assert_int_eq(roce_packet_parse(&packet, bytes, sizeof(expected) + ROCE_ICRC_SIZE), 0);
    ck_assert_int_eq(packet.operation, ROCE_CONGESTION);
}

TEST(sizes_that_do_not_fit_the_opcode_are_malformed)
{
    struct roce_packet packet;
    size_t size = build(ROCE_READ, 0);

    for (size_t other = 0; other <= size + 8; other++)
        ck_assert_int_eq(roce_packet_parse(&packet, bytes, other), other == size ? 0 : -EBADMSG);
    size = build(ROCE_SEND, ROCE_MAX_MTU);
    ck_assert_int_eq(roce_packet_parse(&packet, bytes, size), 0);
    ck_assert_int_eq(roce_packet_parse(&packet, bytes, size + 4), -EBADMSG);
    size = build(ROCE_SEND, 1);
    ck_assert_int_eq(roce_packet_parse(&packet, bytes, size - 4), -EBADMSG);
}

TEST(another_version_or_partition_is_refused_but_a_limited_member_is_not)
{
    struct roce_packet packet;
    size_t size = build(ROCE_SEND, 8);

    bytes[2] = 0x7f;
    ck_assert_int_eq(roce_packet_parse(&packet, bytes, size), 0);
    bytes[3] = 1;
    ck_assert_int_eq(roce_packet_parse(&packet, bytes, size), -EACCES);
    bytes[1] = 1;
    ck_assert_int_eq(roce_packet_parse(&packet, bytes, size), -EBADMSG);
}

TEST(the_ipv4_identification_is_recovered_at_every_size)
{
    struct rng rng = {test_seed()};

    rng_fill(&rng, bytes, sizeof(bytes));
    for (size_t size = ROCE_BTH_SIZE + ROCE_ICRC_SIZE; size <= ROCE_MAX_PACKET; size += 4) {
        uint8_t sent[ROCE_IPV4_HEADERS] = {0x45}, seen[ROCE_IPV4_HEADERS] = {0x45};

        rng_fill(&rng, sent + 4, 2);
        roce_icrc_seal(sent, bytes, size);
        ck_assert(roce_icrc_recover_id(seen, bytes, size));
        ck_assert_mem_eq(seen, sent, sizeof(sent));
    }
}

/* 16 bits of check leave one in 65536 of them unnoticed. */
TEST(nearly_all_flipped_bits_are_noticed_without_the_identification)
{
    size_t size = build(ROCE_SEND, ROCE_MAX_MTU);
    unsigned missed = 0;

    roce_icrc_seal((uint8_t[ROCE_IPV4_HEADERS]){0x45}, bytes, size);
    for (size_t bit = 5 * 8; bit < size * 8; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        missed += roce_icrc_recover_id((uint8_t[ROCE_IPV4_HEADERS]){0x45}, bytes, size);
        bytes[bit / 8] ^= 1 << bit % 8;
    }
    ck_assert_uint_eq(missed, 0);
}

/* Flips `count` bits at random, or with `span` within so many in a row. The ICRC leaves out byte 4.
 */
static void damage(struct rng *rng, size_t size, unsigned count, size_t span)
{
    size_t first = 5 * 8, bits = size * 8 - first;

    if (span) {
        first += rng_below(rng, bits - span);
        bits = span;
    }
    while (count--) {
        size_t bit = first + rng_below(rng, bits);

        bytes[bit / 8] ^= 1 << bit % 8;
    }
}

/* With 26 bits of check, one of these would pass in 70 such runs. The seed is fixed. */
TEST(no_damage_is_delivered_from_a_peer_that_sends_by_a_socket)
{
    struct rng rng = {1};
    uint8_t intact[ROCE_MAX_PACKET];
    size_t size = build(ROCE_SEND, 256);
    unsigned passed_half = 0, delivered = 0;

    roce_icrc_seal((uint8_t[ROCE_IPV4_HEADERS]){0x45}, bytes, size);
    memcpy(intact, bytes, size);
    for (int round = 0; round < 1000000; round++) {
        uint8_t headers[ROCE_IPV4_HEADERS] = {0x45};
        enum icrc_peer peer = ICRC_PEER_SOCKET;

        memcpy(bytes, intact, size);
        damage(&rng, size, 1 + round % 16, round % 3 ? 0 : 128);
        if (!memcmp(bytes, intact, size) || !roce_icrc_recover_id(headers, bytes, size))
            continue;
        passed_half++;
        delivered += roce_icrc_fits_peer(&peer, roce_icrc_class_of_id(headers));
    }
    ck_assert_uint_gt(passed_half, 0);
    ck_assert_uint_eq(delivered, 0);
}

TEST(a_peer_that_numbers_its_packets_as_it_likes_loses_one_at_most)
{
    enum icrc_peer peer = ICRC_PEER_NEW;

    ck_assert(roce_icrc_fits_peer(&peer, ROCE_ID_ZERO) && roce_icrc_fits_peer(&peer, ROCE_ID_ZERO));
    ck_assert(!roce_icrc_fits_peer(&peer, ROCE_ID_ANY));
    for (int i = 0; i < 12; i++)
        ck_assert(roce_icrc_fits_peer(&peer, i % 4 ? ROCE_ID_ZERO : ROCE_ID_ANY));
}
