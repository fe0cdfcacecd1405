/* The parts of decoding a send WQE that every mode shares. */
#include <string.h>

#include "engine/rdma/keys.h"
#include "engine/rdma/mode.h"

enum {
    ON_RC = 1 << QP_RC,
    ON_CONNECTED = ON_RC | 1 << QP_UC,
    ON_DATAGRAM = 1 << QP_UD | 1 << QP_GSI,
};

static const struct wqe_kind {
    uint8_t operation;
    uint8_t qp_types;
    bool extension;
    bool has_immediate;
    bool invalidates;
} kinds[MANA_SEND_TYPE + 1] = {
    [MANA_WQE_UD_SEND] = {OPERATION_SEND, .qp_types = ON_DATAGRAM},
    [MANA_WQE_UD_SEND_IMMEDIATE] = {OPERATION_SEND, .qp_types = ON_DATAGRAM, .has_immediate = true},
    [MANA_WQE_SEND] = {OPERATION_SEND, .qp_types = ON_CONNECTED},
    [MANA_WQE_SEND_IMMEDIATE] = {OPERATION_SEND, .qp_types = ON_CONNECTED, .has_immediate = true},
    [MANA_WQE_SEND_INVALIDATE] = {OPERATION_SEND, .qp_types = ON_RC, .extension = true,
                                  .invalidates = true},
    [MANA_WQE_WRITE] = {OPERATION_WRITE, .qp_types = ON_CONNECTED},
    [MANA_WQE_WRITE_IMMEDIATE] = {OPERATION_WRITE, .qp_types = ON_CONNECTED, .has_immediate = true},
    [MANA_WQE_READ] = {OPERATION_READ, .qp_types = ON_RC},
    [MANA_WQE_LOCAL_INVALIDATE] = {OPERATION_INVALIDATE, .qp_types = ON_CONNECTED,
                                   .extension = true},
    [EXT_WQE_COMPARE_SWAP] = {OPERATION_COMPARE_SWAP, .qp_types = ON_RC, .extension = true},
    [EXT_WQE_FETCH_ADD] = {OPERATION_FETCH_ADD, .qp_types = ON_RC, .extension = true},
    [EXT_WQE_BIND] = {OPERATION_BIND, .qp_types = ON_CONNECTED, .extension = true},
};

uint8_t message_wqe_type(const struct message *message)
{
    for (uint8_t type = 0; type < (uint8_t)ARRAY_SIZE(kinds); type++) {
        const struct wqe_kind *kind = &kinds[type];

        if ((kind->qp_types & ON_RC) && kind->operation == message->operation &&
            kind->has_immediate == message->has_immediate &&
            kind->invalidates == message->invalidates)
            return type;
    }
    return EXT_FAULT_NO_OPERATION;
}

bool request_set_control(struct work_request *request, const struct engine_qp *qp, uint32_t control)
{
    const struct wqe_kind *kind = &kinds[MANA_GET(MANA_SEND_TYPE, control)];

    request->message.operation = kind->operation;
    request->message.has_immediate = kind->has_immediate;
    request->message.invalidates = kind->invalidates;
    request->message.solicited = control & MANA_SEND_SOLICITED;
    request->signaled = control & MANA_SEND_SIGNALED;
    request->fenced = control & MANA_SEND_FENCE;
    return (kind->qp_types & 1 << qp->type) && (qp->extended || !kind->extension);
}

bool request_set_sges(struct work_request *request, uint32_t at, uint32_t count, uint32_t limit)
{
    uint64_t length = 0;

    request->sges = (const struct mana_sge *)(request->wqe.bytes + at);
    request->sge_count = count;
    for (uint32_t i = 0; i < count; i++)
        length += request->sges[i].length;
    request->message.length = (uint32_t)length;
    if (length <= limit)
        return true;
    request->fault.length = length;
    return fault_because(&request->fault, EXT_FAULT_MESSAGE_LENGTH, limit, 0);
}

static void gid_from_vector(uint8_t gid[16], const uint8_t field[16], bool ipv6)
{
    static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

    if (ipv6) {
        mana_copy_reversed(gid, field, 16);
        return;
    }
    memcpy(gid, ipv4_prefix, sizeof(ipv4_prefix));
    mana_copy_reversed(gid + sizeof(ipv4_prefix), field + sizeof(ipv4_prefix), 4);
}

void request_set_address(struct work_request *request, const struct mana_address_vector *vector)
{
    struct route *path = &request->datagram.path;

    *path = (struct route){
        .ipv6 = (vector->flags & MANA_AV_IPV6) != 0,
        .hop_limit = MANA_GET(MANA_AV_HOP_LIMIT, vector->flags),
        .traffic_class = MANA_GET(MANA_AV_DSCP, vector->flags) << 2,
        .source_port = vector->source_port,
    };
    gid_from_vector(path->source_gid, vector->source_ip, path->ipv6);
    gid_from_vector(path->destination_gid, vector->destination_ip, path->ipv6);
    mana_copy_reversed(path->destination_mac, vector->destination_mac, sizeof(path->source_mac));
}
