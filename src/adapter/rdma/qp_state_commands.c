/* PF commands that change and report a queue pair's state. Linux leaves every check to us. */

#include <string.h>

#include "mana/wqe.h"
#include "rdma/device.h"

/* The verbs mask bits. */
enum {
    STATE = 1 << 0,
    CURRENT_STATE = 1 << 1,
    DRAIN_EVENT = 1 << 2, /* has no field: the bit itself asks for the event */
    ACCESS = 1 << 3,
    PKEY = 1 << 4,
    PORT = 1 << 5,
    QKEY = 1 << 6,
    PATH = 1 << 7,
    MTU = 1 << 8,
    ACK_TIMEOUT = 1 << 9,
    RETRIES = 1 << 10,
    RNR_RETRIES = 1 << 11,
    RECEIVE_PSN = 1 << 12,
    REQUESTER_READS = 1 << 13,
    RNR_TIMER = 1 << 15,
    SEND_PSN = 1 << 16,
    RESPONDER_READS = 1 << 17,
    MIGRATION_STATE = 1 << 18,
    PEER_QPN = 1 << 20,

    START = PKEY | PORT | QKEY | ACCESS,
    CONNECT = PATH | MTU | PEER_QPN | RECEIVE_PSN,
    REQUESTS = ACK_TIMEOUT | RETRIES | RNR_RETRIES | REQUESTER_READS,
    RESPONSES = RESPONDER_READS | RNR_TIMER,
    RUNNING = CURRENT_STATE | QKEY | ACCESS | MIGRATION_STATE | RNR_TIMER,
    COMMON = CURRENT_STATE | DRAIN_EVENT | PKEY | SEND_PSN,
};

/* The attributes that each type has. A transition takes only those among its own. */
static const uint32_t attributes_of[] = {
    [QP_GSI] = COMMON | QKEY,
    [QP_UD] = COMMON | QKEY | PORT,
    [QP_UC] = COMMON | ACCESS | PORT | CONNECT | MIGRATION_STATE,
    [QP_RC] = COMMON | ACCESS | PORT | CONNECT | MIGRATION_STATE | REQUESTS | RESPONSES,
    [QP_XRC_SEND] = COMMON | ACCESS | PORT | CONNECT | MIGRATION_STATE | REQUESTS,
    [QP_XRC_RECV] = COMMON | ACCESS | PORT | CONNECT | MIGRATION_STATE | ACK_TIMEOUT | RESPONSES,
    [QP_XRC_SRQ] = 0,
};

/* Any state may also go to RESET, and any but RESET to ERR, with no attribute. */
static const struct transition {
    uint32_t required, optional, optional_for_rc;
} transitions[QP_STATES][QP_STATES] = {
    [QP_RESET][QP_INIT] = {.required = START},
    [QP_INIT][QP_INIT] = {.optional = START},
    [QP_INIT][QP_RTR] = {CONNECT | RESPONSES, .optional = PKEY | QKEY | ACCESS},
    [QP_RTR][QP_RTS] = {SEND_PSN | REQUESTS, .optional = RUNNING},
    [QP_RTS][QP_RTS] = {.optional = RUNNING},
    [QP_RTS][QP_SQD] = {.optional = DRAIN_EVENT},
    [QP_SQD][QP_RTS] = {.optional = RUNNING},
    [QP_SQD][QP_SQD] = {.optional = PKEY | QKEY | PATH | ACCESS | MIGRATION_STATE,
                        .optional_for_rc = PORT | REQUESTS | RESPONSES},
    [QP_SQE][QP_RTS] = {.optional = CURRENT_STATE | QKEY | ACCESS},
};

static uint32_t check_transition(enum qp_type type, enum qp_state state, enum qp_state next,
                                 uint64_t mask)
{
    const struct transition *transition = &transitions[state][next];
    uint32_t required = transition->required & attributes_of[type];
    uint32_t optional =
        (transition->optional & attributes_of[type]) |
        (type == QP_RC || type >= QP_XRC_SEND ? transition->optional_for_rc & attributes_of[type]
                                              : 0);

    if (!(required | optional) && next != QP_RESET && (next != QP_ERR || state == QP_RESET))
        return command_refuse(EXT_STATUS_WRONG_STATE, "state %u cannot go to %u", state, next);
    if ((mask & required) != required || (mask & ~(uint64_t)(STATE | required | optional)))
        return command_refuse(EXT_STATUS_INVALID,
                              "from state %u to %u the mask needs %#x, and may add %#x", state,
                              next, required, optional);
    return 0;
}

static uint8_t family_of(const uint8_t gid[16])
{
    return gid_is_ipv4(gid) ? MANA_FAMILY_IPV4 : MANA_FAMILY_IPV6;
}

/* The source has to be an address and a MAC that the driver configured. That is inferred. */
static bool read_path(const struct rdma *rdma, const struct mana_path *given, struct route *path)
{
    *path = (struct route){
        .ipv6 = given->source_family == MANA_FAMILY_IPV6,
        .hop_limit = given->hop_limit,
        .traffic_class = (uint8_t)(given->dscp << 2),
        .source_port = given->source_port,
        .flow_label = given->flow_label,
    };
    mana_copy_reversed(path->source_gid, given->source_gid, sizeof(path->source_gid));
    mana_copy_reversed(path->destination_gid, given->destination_gid, sizeof(path->source_gid));
    mana_copy_reversed(path->source_mac, given->source_mac, sizeof(path->source_mac));
    mana_copy_reversed(path->destination_mac, given->destination_mac, sizeof(path->source_mac));
    return directory_has_address(rdma->fabric.directory, path->source_gid) && rdma->has_mac &&
           !memcmp(path->source_mac, rdma->mac, sizeof(rdma->mac)) &&
           given->source_family == family_of(path->source_gid) &&
           given->source_family == family_of(path->destination_gid) &&
           given->source_family == given->destination_family;
}

/* Returns false if one is out of range. */
static bool read_attributes(const struct mana_modify_qp_request *modify, struct qp_attributes *to)
{
#define FIELD(bit, name, value, most)                                                              \
    {                                                                                              \
        bit, value, most, &to->name, sizeof(to->name)                                              \
    }
    const struct {
        uint32_t bit, value, most;
        void *place;
        size_t size;
    } fields[] = {
        FIELD(PEER_QPN, peer_qpn, modify->peer_qpn, QUEUE_WQ_ID_LIMIT - 1),
        FIELD(QKEY, qkey, modify->qkey, UINT32_MAX),
        FIELD(ACCESS, access, modify->access, UINT32_MAX),
        FIELD(MTU, mtu, modify->path_mtu ? 128U << MIN(modify->path_mtu, 6) : UINT32_MAX,
              ROCE_MAX_MTU),
        FIELD(REQUESTER_READS, requester_reads, modify->requester_reads, LIMIT_READS),
        FIELD(RESPONDER_READS, responder_reads, modify->responder_reads, LIMIT_READS),
        FIELD(RETRIES, retries, modify->retries, 7),
        FIELD(RNR_RETRIES, rnr_retries, modify->rnr_retries, 7),
        FIELD(ACK_TIMEOUT, ack_timeout, modify->ack_timeout, 31),
        FIELD(RNR_TIMER, rnr_timer, modify->rnr_timer, 31),
        FIELD(SEND_PSN, send_psn, modify->send_psn & MANA_PSN_MASK, UINT32_MAX),
        FIELD(RECEIVE_PSN, receive_psn, modify->receive_psn & MANA_PSN_MASK, UINT32_MAX),
    };

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (!(modify->mask & fields[i].bit))
            continue;
        if (fields[i].value > fields[i].most)
            return false;
        memcpy(fields[i].place, &fields[i].value, fields[i].size); /* hosts are little-endian */
    }
    return true;
}

/* Changes all of the attributes, or none. */
static uint32_t change_attributes(const struct rdma *rdma, struct rdma_qp *qp,
                                  const struct mana_modify_qp_request *modify)
{
    struct qp_attributes attributes = qp->port.attributes;

    if (!read_attributes(modify, &attributes))
        return command_refuse(EXT_STATUS_INVALID, "an attribute is out of range");
    if ((modify->mask & PATH) && !read_path(rdma, &modify->path, &attributes.path))
        return command_refuse(EXT_STATUS_INVALID,
                              "the source GID or MAC is not configured, or the families differ");
    if ((modify->mask & PATH) && fabric_qp_status(&qp->port).draining)
        return command_refuse(EXT_STATUS_WRONG_STATE, "the path cannot change during a drain");
    qp->port.attributes = attributes;
    return MANA_STATUS_OK;
}

PF_HANDLER(modify_qp, struct rdma *rdma, mana_modify_qp_request, void *response UNUSED)
{
    struct rdma_qp *qp = device_find(rdma, OBJECT_QP, request->qp);

    if (!qp || !device_is_adapter(rdma, request->adapter))
        return EXT_STATUS_NOT_FOUND;
    if ((request->mask & STATE) && request->state >= QP_STATES)
        return EXT_STATUS_INVALID;
    rdma_qp_catch_up(qp);
    enum qp_state state = qp_state_now(qp), next = request->mask & STATE ? request->state : state;
    uint32_t status = check_transition(qp->port.type, state, next, request->mask);

    if (status || (status = change_attributes(rdma, qp, request)))
        return status;
    if (qp->port.type == QP_XRC_RECV && fabric_modify_target(&qp->port, next))
        return EXT_STATUS_EXHAUSTED;
    fabric_modify_qp(&qp->port, request->mask & PATH);
    qp->state = next;
    qp->raised = 0;
    if (qp->own)
        engine_qp_modify(qp->own, next, &qp->port.attributes, request->mask & DRAIN_EVENT);
    return MANA_STATUS_OK;
}

PF_HANDLER(query_qps, struct rdma *rdma, ext_query_qps_request,
           struct ext_query_qps_response *reply)
{
    if (request->count > EXT_QUERY_QPS_MAX)
        return EXT_STATUS_INVALID;
    for (uint32_t i = 0; i < request->count; i++) {
        struct rdma_qp *qp = device_find_qp(rdma, request->qpn[i]);

        if (!qp)
            continue;
        struct qp_status status = fabric_qp_status(&qp->port);

        reply->qps[i] = (struct ext_qp_report){
            .qpn = qp->port.qpn,
            .state = qp_state_now(qp),
            .draining = status.draining != 0,
            .send_psn = status.send_psn & MANA_PSN_MASK,
            .receive_psn = status.receive_psn & MANA_PSN_MASK,
        };
        memcpy(reply->qps[i].counters, status.counters, sizeof(status.counters));
    }
    return MANA_STATUS_OK;
}

const struct command qp_state_commands[] = {
    PF_COMMAND(RDMA, MANA_CMD_MODIFY_QP, modify_qp),
    PF_COMMAND(RDMA, EXT_QUERY_QPS, query_qps),
    {0},
};
