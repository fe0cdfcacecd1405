/* RSS hashes, against the verification suite in Microsoft's documentation, and checksums. */
#include "adapter/support/rig.h"
#include "mana/ethernet.h"
#include "support/test.h"

static const uint8_t key[] = {
    0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
    0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
    0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

/* One byte of UDP from 66.9.149.187 port 2794 to 161.142.100.80 port 1766. */
static uint8_t udp[] = "\2\0\0\0\0\1\2\0\0\0\0\2\x08\0"
                       "\x45\0\0\x1d\0\0\0\0\x40\x11\x9d\x2d\x42\x09\x95\xbb\xa1\x8e\x64\x50"
                       "\x0a\xea\x06\xe6\0\x09\x98\x68x";

/* TCP from 3ffe:2501:200:1fff::7 to 3ffe:2501:200:3::1, with the same ports and no checksum. */
static const uint8_t tcp[74] = "\2\0\0\0\0\1\2\0\0\0\0\2\x86\xdd"
                               "\x60\0\0\0\0\x14\x06\x40"
                               "\x3f\xfe\x25\x01\x02\0\x1f\xff\0\0\0\0\0\0\0\x07"
                               "\x3f\xfe\x25\x01\x02\0\0\x03\0\0\0\0\0\0\0\x01"
                               "\x0a\xea\x06\xe6";

enum {
    UDP_SIZE = sizeof(udp) - 1,
    FRAGMENT_FLAGS_AT = 20,
};

TEST(the_hash_covers_addresses_and_whatever_ports_there_are)
{
    ck_assert_uint_eq(classify_frame(udp, UDP_SIZE, key).hash, 0x51ccc178);
    ck_assert_uint_eq(classify_frame(tcp, sizeof(tcp), key).hash, 0x40207d3d);
    ck_assert_uint_eq(classify_frame(tcp, sizeof(tcp) - 1, key).hash, 0x2cc18cd5);
    udp[FRAGMENT_FLAGS_AT] = 0x20;
    ck_assert_uint_eq(classify_frame(udp, UDP_SIZE, key).hash, 0x323e8fc2);
}

TEST(each_checksum_is_called_good_or_bad)
{
    ck_assert_uint_eq(classify_frame(udp, UDP_SIZE, NULL).flags,
                      MANA_RX_IP_GOOD | MANA_RX_UDP_GOOD);
    ck_assert_uint_eq(classify_frame(tcp, sizeof(tcp), NULL).flags, MANA_RX_TCP_BAD);
    udp[UDP_SIZE - 1]++;
    ck_assert_uint_eq(classify_frame(udp, UDP_SIZE, NULL).flags, MANA_RX_IP_GOOD | MANA_RX_UDP_BAD);
    udp[FRAGMENT_FLAGS_AT] = 0x20;
    ck_assert_uint_eq(classify_frame(udp, UDP_SIZE, NULL).flags, MANA_RX_IP_BAD);
}

TEST(a_frame_that_is_cut_short_has_no_verdict_on_its_payload)
{
    for (uint32_t size = ETH_HLEN; size < UDP_SIZE; size++)
        ck_assert_uint_eq(classify_frame(udp, size, NULL).flags & ~MANA_RX_IP_GOOD, 0);
}
