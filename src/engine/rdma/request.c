/* The parts of decoding a send WQE that every mode shares. */

#include "engine/rdma/keys.h"
#include "engine/rdma/mode.h"

enum {
    ON_RC = 1 << QP_RC,
    ON_CONNECTED = ON_RC | 1 << QP_UC,
    ON_DATAGRAM = 1 << QP_UD | 1 << QP_GSI,
};

static const struct wqe_kind {
    uint8_t operation, flags;
    uint8_t qp_types;
    bool extension;
} kinds[MANA_SEND_TYPE + 1] = {
    [MANA_WQE_UD_SEND] = {ROCE_SEND, 0, ON_DATAGRAM, false},
    [MANA_WQE_UD_SEND_IMMEDIATE] = {ROCE_SEND, ROCE_IMMEDIATE, ON_DATAGRAM, false},
    [MANA_WQE_SEND] = {ROCE_SEND, 0, ON_CONNECTED, false},
    [MANA_WQE_SEND_IMMEDIATE] = {ROCE_SEND, ROCE_IMMEDIATE, ON_CONNECTED, false},
    [MANA_WQE_SEND_INVALIDATE] = {ROCE_SEND, ROCE_INVALIDATE, ON_RC, true},
    [MANA_WQE_WRITE] = {ROCE_WRITE, 0, ON_CONNECTED, false},
    [MANA_WQE_WRITE_IMMEDIATE] = {ROCE_WRITE, ROCE_IMMEDIATE, ON_CONNECTED, false},
    [MANA_WQE_READ] = {ROCE_READ, 0, ON_RC, false},
    [MANA_WQE_LOCAL_INVALIDATE] = {ROCE_LOCAL, 0, ON_CONNECTED, true},
    [EXT_WQE_COMPARE_SWAP] = {ROCE_COMPARE_SWAP, 0, ON_RC, true},
    [EXT_WQE_FETCH_ADD] = {ROCE_FETCH_ADD, 0, ON_RC, true},
    [EXT_WQE_FLUSH] = {ROCE_FLUSH, 0, ON_RC, true},
    [EXT_WQE_ATOMIC_WRITE] = {ROCE_ATOMIC_WRITE, 0, ON_RC, true},
    [EXT_WQE_BIND] = {ROCE_LOCAL, 0, ON_CONNECTED, true},
};

uint8_t message_wqe_type(const struct roce_request *message)
{
    for (uint8_t type = 0; type < (uint8_t)ARRAY_SIZE(kinds); type++) {
        const struct wqe_kind *kind = &kinds[type];

        if ((kind->qp_types & ON_RC) && kind->operation == message->operation &&
            kind->flags == (message->flags & (ROCE_IMMEDIATE | ROCE_INVALIDATE)))
            return type;
    }
    return EXT_FAULT_NO_OPERATION;
}

bool request_set_control(struct work_request *request, const struct engine_qp *qp, uint32_t control)
{
    const struct wqe_kind *kind = &kinds[MANA_GET(MANA_SEND_TYPE, control)];

    request->message.operation = kind->operation;
    request->message.flags = kind->flags | (control & MANA_SEND_SOLICITED ? ROCE_SOLICITED : 0) |
                             (control & MANA_SEND_FENCE ? ROCE_FENCE : 0);
    request->type = kind->qp_types & ON_RC ? MANA_GET(MANA_SEND_TYPE, control)
                                           : message_wqe_type(&request->message);
    request->signaled = control & MANA_SEND_SIGNALED;
    return (kind->qp_types & 1 << qp->type) && (qp->extended || !kind->extension);
}

bool request_set_sges(struct work_request *request, uint32_t at, uint32_t count, uint32_t limit)
{
    uint64_t length = 0;

    request->sges = (const struct mana_sge *)(request->wqe.bytes + at);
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
    mana_copy_reversed(gid, field, 16);
    if (!ipv6)
        gid_from_ipv4(gid, (const uint8_t[]){field[15], field[14], field[13], field[12]});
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
