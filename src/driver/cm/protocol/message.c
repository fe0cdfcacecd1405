/* Encodes and decodes CM messages from one table of where each field lies. */
#include "cm/protocol/message.h"

#include "base/macros.h"

#include <string.h>

#define HEADER_SIZE 24
#define TRANSACTION_BIT 64
#define ATTRIBUTE_BIT 128
#define REQ_LOCAL_GID (HEADER_SIZE + 56)
#define REQ_REMOTE_GID (HEADER_SIZE + 72)
#define REQ_EXTENDED_TRANSPORT AT(51, 5), 3
#define REP_EE_CONTEXT AT(16, 0), 24
#define REP_QPN AT(12, 0), 24
#define PERMISSIVE_LID 0xffff
#define DEFAULT_PKEY 0xffff
#define RATE_100_GBPS 16
#define ACK_DELAY 16

/* Base version 1, class 7 (connection management), class version 2, method Send. */
static const uint8_t header_start[] = {1, 7, 2, 3};

/* Big-endian. Bit 0 is the highest bit of the datagram's first byte. */
struct cm_field {
    uint16_t first_bit;
    uint8_t bits;
    uint8_t member_size; /* 0: `member` is a constant that is sent and never read */
    uint16_t member;     /* its offset in struct cm_message */
};

#define AT(byte, bit) ((HEADER_SIZE + (byte)) * 8 + (bit))
#define FIELD(byte, bit, bits, name)                                                               \
    {                                                                                              \
        AT(byte, bit), bits, sizeof(((struct cm_message *)0)->name),                               \
            offsetof(struct cm_message, name)                                                      \
    }
#define CONSTANT(byte, bit, bits, value)                                                           \
    {                                                                                              \
        AT(byte, bit), bits, 0, value                                                              \
    }
#define BOTH_IDS FIELD(0, 0, 32, local_id), FIELD(4, 0, 32, remote_id)

static const struct cm_field req[] = {
    FIELD(0, 0, 32, local_id),
    FIELD(8, 0, 64, service_id),
    FIELD(16, 0, 64, guid),
    FIELD(28, 0, 32, terms.qkey),
    FIELD(32, 0, 24, terms.qpn),
    FIELD(35, 0, 8, terms.responder_resources),
    FIELD(39, 0, 8, terms.initiator_depth),
    FIELD(43, 0, 5, remote_timeout),
    FIELD(43, 5, 2, transport),
    FIELD(43, 7, 1, terms.flow_control),
    FIELD(44, 0, 24, terms.psn),
    FIELD(47, 0, 5, local_timeout),
    FIELD(47, 5, 3, terms.retry_count),
    CONSTANT(48, 0, 16, DEFAULT_PKEY),
    FIELD(50, 0, 4, path.mtu),
    FIELD(50, 5, 3, terms.rnr_retry_count),
    FIELD(51, 0, 4, max_retries),
    FIELD(51, 4, 1, terms.srq),
    CONSTANT(52, 0, 16, PERMISSIVE_LID),
    CONSTANT(54, 0, 16, PERMISSIVE_LID),
    FIELD(88, 0, 20, path.flow_label),
    CONSTANT(91, 2, 6, RATE_100_GBPS),
    FIELD(92, 0, 8, path.traffic_class),
    FIELD(93, 0, 8, path.hop_limit),
    FIELD(95, 0, 5, path.ack_timeout),
};

static const struct cm_field mra[] = {BOTH_IDS, FIELD(8, 0, 2, subject),
                                      FIELD(9, 0, 5, local_timeout)};

/* Linux finds the connection of a timed-out REQ by the GUID in the additional information. */
static const struct cm_field rej[] = {
    BOTH_IDS,
    FIELD(8, 0, 2, subject),
    CONSTANT(9, 0, 7, sizeof(uint64_t)),
    FIELD(10, 0, 16, reason),
    FIELD(12, 0, 64, guid),
};

static const struct cm_field rep[] = {
    BOTH_IDS,
    FIELD(8, 0, 32, terms.qkey),
    FIELD(20, 0, 24, terms.psn),
    FIELD(24, 0, 8, terms.responder_resources),
    FIELD(25, 0, 8, terms.initiator_depth),
    CONSTANT(26, 0, 5, ACK_DELAY),
    FIELD(26, 7, 1, terms.flow_control),
    FIELD(27, 0, 3, terms.rnr_retry_count),
    FIELD(27, 3, 1, terms.srq),
    FIELD(28, 0, 64, guid),
};

static const struct cm_field ids_only[] = {BOTH_IDS};

static const struct cm_field dreq[] = {BOTH_IDS, FIELD(8, 0, 24, terms.qpn)};

static const struct cm_field sidr_req[] = {
    FIELD(0, 0, 32, local_id),
    CONSTANT(4, 0, 16, DEFAULT_PKEY),
    FIELD(8, 0, 64, service_id),
};

static const struct cm_field sidr_rep[] = {
    FIELD(0, 0, 32, remote_id),   FIELD(4, 0, 8, reason),       FIELD(8, 0, 24, terms.qpn),
    FIELD(12, 0, 64, service_id), FIELD(20, 0, 32, terms.qkey),
};

static const struct layout {
    uint16_t attribute;
    uint8_t private_size; /* it ends the datagram */
    uint8_t field_count;
    const struct cm_field *fields;
} layouts[CM_KINDS] = {
    [CM_REQ] = {0x10, 92, ARRAY_SIZE(req), req},
    [CM_MRA] = {0x11, 222, ARRAY_SIZE(mra), mra},
    [CM_REJ] = {0x12, 148, ARRAY_SIZE(rej), rej},
    [CM_REP] = {0x13, 196, ARRAY_SIZE(rep), rep},
    [CM_RTU] = {0x14, 224, ARRAY_SIZE(ids_only), ids_only},
    [CM_DREQ] = {0x15, 220, ARRAY_SIZE(dreq), dreq},
    [CM_DREP] = {0x16, 224, ARRAY_SIZE(ids_only), ids_only},
    [CM_SIDR_REQ] = {0x17, 216, ARRAY_SIZE(sidr_req), sidr_req},
    [CM_SIDR_REP] = {0x18, 136, ARRAY_SIZE(sidr_rep), sidr_rep},
};

static uint64_t get_bits(const uint8_t *mad, unsigned first, unsigned count)
{
    uint64_t value = 0;

    for (unsigned bit = first; bit < first + count; bit++)
        value = value << 1 | (mad[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

static void put_bits(uint8_t *mad, unsigned first, unsigned count, uint64_t value)
{
    for (unsigned bit = first + count; bit-- > first; value >>= 1)
        mad[bit / 8] |= (value & 1) << (7 - bit % 8);
}

size_t cm_private_size(enum cm_kind kind)
{
    return layouts[kind].private_size;
}

void cm_message_encode(const struct cm_message *message, uint8_t mad[CM_MAD_SIZE])
{
    const struct layout *layout = &layouts[message->kind];

    memset(mad, 0, CM_MAD_SIZE);
    memcpy(mad, header_start, sizeof(header_start));
    put_bits(mad, TRANSACTION_BIT, 64, message->transaction);
    put_bits(mad, ATTRIBUTE_BIT, 16, layout->attribute);
    for (unsigned i = 0; i < layout->field_count; i++) {
        const struct cm_field *field = &layout->fields[i];
        uint64_t value = field->member_size ? 0 : field->member;

        if (field->member_size)
            memcpy(&value, (const char *)message + field->member, field->member_size);
        put_bits(mad, field->first_bit, field->bits, value);
    }
    if (message->kind == CM_REQ) {
        memcpy(mad + REQ_LOCAL_GID, &message->path.local, sizeof(struct in6_addr));
        memcpy(mad + REQ_REMOTE_GID, &message->path.remote, sizeof(struct in6_addr));
        put_bits(mad, REQ_EXTENDED_TRANSPORT, message->transport >> 2);
    } else if (message->kind == CM_REP && message->terms.xrc_target) {
        put_bits(mad, REP_EE_CONTEXT, message->terms.qpn);
    } else if (message->kind == CM_REP) {
        put_bits(mad, REP_QPN, message->terms.qpn);
    }
    memcpy(mad + CM_MAD_SIZE - layout->private_size, message->private_data, layout->private_size);
}

bool cm_message_decode(const uint8_t *mad, size_t length, struct cm_message *message)
{
    if (length != CM_MAD_SIZE || memcmp(mad, header_start, sizeof(header_start)) != 0)
        return false;
    uint64_t kind = get_bits(mad, ATTRIBUTE_BIT, 16) - layouts[0].attribute;

    if (kind >= CM_KINDS)
        return false;
    const struct layout *layout = &layouts[kind];

    memset(message, 0, sizeof(*message));
    message->kind = kind;
    message->transaction = get_bits(mad, TRANSACTION_BIT, 64);
    for (unsigned i = 0; i < layout->field_count; i++) {
        const struct cm_field *field = &layout->fields[i];
        uint64_t value = get_bits(mad, field->first_bit, field->bits);

        if (field->member_size)
            memcpy((char *)message + field->member, &value, field->member_size);
    }
    if (kind == CM_REQ) {
        memcpy(&message->path.local, mad + REQ_LOCAL_GID, sizeof(struct in6_addr));
        memcpy(&message->path.remote, mad + REQ_REMOTE_GID, sizeof(struct in6_addr));
        message->transport |= get_bits(mad, REQ_EXTENDED_TRANSPORT) << 2;
    } else if (kind == CM_REP) {
        message->terms.qpn = get_bits(mad, REP_QPN);
        message->terms.xrc_target = !message->terms.qpn && get_bits(mad, REP_EE_CONTEXT);
        if (message->terms.xrc_target)
            message->terms.qpn = get_bits(mad, REP_EE_CONTEXT);
    }
    memcpy(message->private_data, mad + CM_MAD_SIZE - layout->private_size, layout->private_size);
    return true;
}
