/* Frames that Linux 7.3's rxe sent, with their fields as tshark decodes them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "engine/wire/codec.h"
#include "engine/wire/headers.h"
#include "support/test.h"

static const struct {
    struct roce_packet fields;
    const char *hex;
} samples[] = {
    {{.operation = ROCE_SEND,
      .flags = ROCE_ONLY | ROCE_ACK_REQUEST,
      .qpn = 0x11,
      .psn = 5558664,
      .length = 16},
     "02000000000102000000000208004500003c565c400040116051c0000202c0000201d36e12b7002800000400"
     "ffff000000118054d1880000555eafdb61e00000042a00000040f4932c7f"},
    {{.operation = ROCE_SEND,
      .flags = ROCE_ONLY | ROCE_ACK_REQUEST,
      .qpn = 0x1b,
      .psn = 8290694,
      .length = 64},
     "02000000000102000000000286dd600000000058114020010db800000000000000000000000220010db80000"
     "00000000000000000001c2d912b7005800000400ffff0000001b807e81867b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7435dc04"},
    {{.operation = ROCE_ACKNOWLEDGE,
      .flags = ROCE_ONLY,
      .qpn = 0x1b,
      .psn = 8290694,
      .syndrome = ROCE_ACK,
      .msn = 1},
     "02000000000202000000000186dd60000000001c114020010db800000000000000000000000120010db80000"
     "00000000000000000002c2d912b7001c00001100ffff0000001b007e81861f000001e5cb36c2"},
    {{.operation = ROCE_WRITE,
      .flags = ROCE_ONLY | ROCE_ACK_REQUEST | ROCE_IMMEDIATE,
      .qpn = 0x14,
      .psn = 8953122,
      .address = 0x556d1e9c6000,
      .rkey = 0x84e,
      .dma_length = 61,
      .length = 61},
     "0200000000020200000000010800450000805c7b4000401159eec0000201c0000202c19012b7006c00000b30"
     "ffff0000001480889d220000556d1e9c60000000084e0000003d000000000000000000000000000000000000"
     "0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
     "0000010000007c35163f"},
    {{.operation = ROCE_READ,
      .flags = ROCE_ONLY | ROCE_ACK_REQUEST,
      .qpn = 0x16,
      .psn = 6131583,
      .address = 0x564fd2b65000,
      .rkey = 0x95d,
      .dma_length = 3500},
     "02000000000102000000000208004500003c5d1340004011599ac0000202c0000201c1e412b7002800000c00"
     "ffff00000016805d8f7f0000564fd2b650000000095d00000dac656053b1"},
    {{.operation = ROCE_READ_RESPONSE,
      .flags = ROCE_ONLY,
      .qpn = 0x11,
      .psn = 16039286,
      .syndrome = ROCE_ACK,
      .msn = 5,
      .length = 64},
     "0200000000010200000000020800450000705660400040116019c0000202c0000201d36e12b7005c00001000"
     "ffff0000001100f4bd761f00000572646d612d70696e672d313a2042434445464748494a4b4c4d4e4f505152"
     "535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172730081f1e6e5"},
    {{.operation = ROCE_FETCH_ADD,
      .flags = ROCE_ONLY | ROCE_ACK_REQUEST,
      .qpn = 0x17,
      .psn = 6585123,
      .address = 0x5614eee59000,
      .rkey = 0xaa6,
      .operand = 1},
     "0200000000010200000000020800450000485f1b400040115786c0000202c0000201c21112b7003400001400"
     "ffff0000001780647b2300005614eee5900000000aa6000000000000000100000000000000006519108f"},
    {{.operation = ROCE_ATOMIC_ACKNOWLEDGE,
      .flags = ROCE_ONLY,
      .qpn = 0x17,
      .psn = 6585123,
      .syndrome = ROCE_ACK,
      .msn = 1,
      .operand = 4073435611873637200},
     "02000000000202000000000108004500003860f94000401155b8c0000201c0000202c21112b7002400001200"
     "ffff0000001700647b231f0000013887c01b65277350facb768c"},
    {{.service = ROCE_UD,
      .operation = ROCE_SEND,
      .flags = ROCE_ONLY,
      .qpn = 0x19,
      .psn = 0xc549a3,
      .qkey = 0x11111111,
      .source_qpn = 0x19,
      .length = 256},
     "0200000000010200000000020800450001346270400040115345c0000202c0000201e32512b7012000006400"
     "ffff0000001900c549a311111111000000197b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b7b"
     "7b7b7b7b7b7b7b7b7b7bb107124f"},
};

enum {
    IPV4_SAMPLE,
    IPV6_SAMPLE,
};

static uint8_t frame[512];
static size_t frame_size;
static struct headers headers;
static struct route path;
static uint8_t *payload;

static int parse(size_t size)
{
    return headers_parse(&headers, &path, frame, size, (const uint8_t **)&payload);
}

/* Returns the size of the UDP payload. */
static int load(int sample)
{
    frame_size = 0;
    for (const char *hex = samples[sample].hex; *hex; hex += 2)
        frame[frame_size++] = strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    int size = parse(frame_size);
    ck_assert_int_gt(size, 0);
    return size;
}

TEST_EACH(we_build_the_same_frame_as_rxe_to_the_byte, samples)
{
    size_t size = load(_i);
    struct roce_packet fields = samples[_i].fields, parsed;
    uint8_t built[ROCE_MAX_PACKET];
    struct headers own;

    ck_assert_int_eq(roce_packet_parse(&parsed, payload, size), 0);
    ck_assert_uint_eq(parsed.length, fields.length);
    fields.payload = parsed.payload;
    fields.mtu = ROCE_MAX_MTU;
    ck_assert_uint_eq(roce_packet_build(&fields, built), size);
    headers_build(&own, &path);
    headers_fit(&own, size, headers.ip[4] << 8 | headers.ip[5]);
    headers_finish(&own);
    roce_icrc_seal(own.ip, built, size);
    ck_assert_mem_eq(&own, frame, headers_size(&own));
    ck_assert_mem_eq(built, payload, size);
}

TEST_EACH(the_icrc_covers_every_bit_but_those_that_routers_change, samples)
{
    static const uint8_t ipv4[] = {
        [1] = 0xff, [8] = 0xff, [10] = 0xff, 0xff, [26] = 0xff, 0xff, [32] = 0xff};
    static const uint8_t ipv6[] = {
        0x0f, 0xff, 0xff, 0xff, [7] = 0xff, [46] = 0xff, 0xff, [52] = 0xff};
    size_t size = load(_i);
    uint8_t *ip = frame + HEADERS_ETHERNET;
    uint8_t variant[sizeof(frame)] = {0};

    memcpy(variant, path.ipv6 ? ipv6 : ipv4, path.ipv6 ? sizeof(ipv6) : sizeof(ipv4));
    ck_assert(roce_icrc_check(ip, payload, size));
    for (size_t bit = 0; bit < (frame_size - HEADERS_ETHERNET) * 8; bit++) {
        ip[bit / 8] ^= 1 << bit % 8;
        ck_assert_int_eq(roce_icrc_check(ip, payload, size), variant[bit / 8] >> bit % 8 & 1);
        ip[bit / 8] ^= 1 << bit % 8;
    }
}

TEST(rxes_identification_is_recovered_as_behind_a_socket)
{
    size_t size = load(IPV4_SAMPLE);

    headers_fit(&headers, size, 0);
    ck_assert(roce_icrc_recover_id(headers.ip, payload, size));
    ck_assert_mem_eq(&headers, frame, headers_size(&headers));
}

TEST_EACH(a_frame_cut_short_is_never_a_packet, samples)
{
    size_t size = load(_i);

    for (size_t cut = 0; cut < frame_size; cut++)
        ck_assert_int_eq(parse(cut), cut < frame_size - size ? -ENOMSG : -EBADMSG);
    ck_assert_int_eq(parse(frame_size + 10), size);
}

static const struct {
    int sample;
    unsigned offset;
    uint8_t value;
    int result;
} changes[] = {
    {IPV4_SAMPLE, 13, 0x06, -ENOMSG},  /* ARP */
    {IPV4_SAMPLE, 14, 0x46, -ENOMSG},  /* options */
    {IPV4_SAMPLE, 20, 0x20, -ENOMSG},  /* a fragment */
    {IPV4_SAMPLE, 23, 0x06, -ENOMSG},  /* TCP */
    {IPV4_SAMPLE, 37, 0x00, -ENOMSG},  /* another port */
    {IPV4_SAMPLE, 24, 0x00, -EBADMSG}, /* the header checksum */
    {IPV4_SAMPLE, 39, 0x24, -EBADMSG}, /* UDP's length */
    {IPV6_SAMPLE, 14, 0x40, -ENOMSG},  /* the version */
    {IPV6_SAMPLE, 20, 0x2c, -ENOMSG},  /* a fragment */
    {IPV6_SAMPLE, 19, 0x04, -EBADMSG}, /* IP's length */
};

TEST_EACH(other_traffic_is_told_from_broken_roce, changes)
{
    load(changes[_i].sample);
    frame[changes[_i].offset] = changes[_i].value;
    ck_assert_int_eq(parse(frame_size), changes[_i].result);
}

TEST(an_ipv6_packet_cannot_pass_for_one_from_an_ipv4_peer)
{
    load(IPV6_SAMPLE);
    gid_from_ipv4(frame + HEADERS_ETHERNET + 8, (uint8_t[]){192, 0, 2, 1});
    ck_assert_int_eq(parse(frame_size), -EBADMSG);
}
