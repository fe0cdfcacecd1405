/* The messages' layout, against the specification's tables. */
#include <string.h>

#include "cm/protocol/ip_header.h"
#include "net/address.h"
#include "support/test.h"

#define BODY 24

TEST(a_request_has_each_field_where_the_specification_puts_it)
{
    struct cm_ip_header header = {CM_SPACE_TCP, .source.port = 0x9001, .destination.port = 7174};
    struct cm_message request = {
        .kind = CM_REQ,
        .transaction = 0x0102030405060708,
        .local_id = 0xa1a2a3a4,
        .guid = 0xb1b2b3b4b5b6b7b8,
        .terms = {0xc1c2c3, 0, 0xd1d2d3, 4, 2, 5, 6, 1, 1, false},
        .path = {.flow_label = 0xabcde, .traffic_class = 0x68, 64, 3, 17},
        .local_timeout = 18,
        .remote_timeout = 20,
        .max_retries = 15,
    };
    uint8_t mad[CM_MAD_SIZE];

    ck_assert(net_address_parse("192.0.2.1", &header.source.ip));
    ck_assert(net_address_parse("192.0.2.2", &header.destination.ip));
    cm_ip_header_write(&header, &request);
    cm_message_encode(&request, mad);
    ck_assert_mem_eq(mad, "\x01\x07\x02\x03\0\0\0\0\x01\x02\x03\x04\x05\x06\x07\x08\0\x10", 18);
    ck_assert_mem_eq(mad + BODY, "\xa1\xa2\xa3\xa4\0\0\0\0\0\0\0\0\x01\x06\x1c\x06\xb1\xb2", 18);
    ck_assert_mem_eq(mad + BODY + 32,
                     "\xc1\xc2\xc3\x04\0\0\0\x02\0\0\0\xa1\xd1\xd2\xd3\x95\xff\xff\x36\xf8", 20);
    ck_assert_mem_eq(mad + BODY + 88, "\xab\xcd\xe0\x10\x68\x40\0\x88", 8);
    ck_assert_mem_eq(mad + BODY + 140, "\0\x40\x90\x01\0\0\0\0\0\0\0\0\0\0\0\0\xc0\0\x02\x01", 20);
}

TEST_WITH(encoding_what_was_decoded_changes_nothing, CM_KINDS, TEST_DEFAULT_SECONDS)
{
    struct cm_message message, decoded;
    struct rng rng = {test_seed()};
    uint8_t first[CM_MAD_SIZE], second[CM_MAD_SIZE];

    rng_fill(&rng, &message, sizeof(message));
    message.kind = _i;
    message.terms.xrc_target = message.terms.psn % 2;
    cm_message_encode(&message, first);
    ck_assert(cm_message_decode(first, sizeof(first), &decoded));
    ck_assert_mem_eq(decoded.private_data, message.private_data, cm_private_size(_i));
    cm_message_encode(&decoded, second);
    ck_assert_mem_eq(first, second, CM_MAD_SIZE);
}

TEST(other_lengths_classes_versions_methods_and_kinds_are_not_messages)
{
    static const size_t places[] = {0, 1, 2, 3, 16, 17};
    struct cm_message message = {.kind = CM_RTU};
    uint8_t mad[CM_MAD_SIZE + 1];

    cm_message_encode(&message, mad);
    ck_assert(!cm_message_decode(mad, CM_MAD_SIZE - 1, &message));
    ck_assert(!cm_message_decode(mad, CM_MAD_SIZE + 1, &message));
    for (size_t i = 0; i < sizeof(places) / sizeof(places[0]); i++) {
        mad[places[i]] ^= 0x40;
        ck_assert(!cm_message_decode(mad, CM_MAD_SIZE, &message));
        mad[places[i]] ^= 0x40;
    }
    ck_assert(cm_message_decode(mad, CM_MAD_SIZE, &message));
}
