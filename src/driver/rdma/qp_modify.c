/* Checks and makes changes to a queue pair. */
#include "contract/qp_attributes.h"
#include "extension/commands.h"
#include "extension/wqe.h"
#include "gdma/command.h"
#include "rdma/checks.h"
#include "rdma/faults.h"
#include "rdma/path.h"
#include "rdma/private.h"
#include "rdma/transitions.h"

#include <string.h>

#define CONTROLLED_QKEY 0x80000000u /* the connection manager's is one */
#define QP_ACCESS                                                                                  \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |                   \
     IBV_ACCESS_REMOTE_ATOMIC)

struct qp_change {
    struct ibv_qp_attr after; /* every attribute, as it is to be */
    uint32_t mask;
    struct path path;
};

static int check_values(const struct device_capabilities *limits, const struct qp_change *change,
                        struct refusal *why)
{
    const struct ibv_qp_attr *after = &change->after;
    const struct {
        uint32_t mask;
        const char *field;
        uint32_t value, least;
        const char *limit;
        uint32_t most;
    } rows[] = {
        {IBV_QP_PORT, "port_num", after->port_num, 1, "phys_port_cnt", 1},
        {IBV_QP_PKEY_INDEX, "pkey_index", after->pkey_index, 0, "the last index", 0},
        {IBV_QP_PATH_MTU, "path_mtu", after->path_mtu, IBV_MTU_256, "max_mtu", IBV_MTU_4096},
        {IBV_QP_TIMEOUT, "timeout", after->timeout, 0, "the limit", 31},
        {IBV_QP_RETRY_CNT, "retry_cnt", after->retry_cnt, 0, "the limit", 7},
        {IBV_QP_RNR_RETRY, "rnr_retry", after->rnr_retry, 0, "the limit", 7},
        {IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", after->min_rnr_timer, 0, "the limit", 31},
        {IBV_QP_DEST_QPN, "dest_qp_num", after->dest_qp_num, 0, "the limit", 0xffffff},
        {IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", after->max_rd_atomic, 0, "max_qp_init_rd_atom",
         limits->max_qp_init_rd_atom},
        {IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", after->max_dest_rd_atomic, 0,
         "max_qp_rd_atom", limits->max_qp_rd_atom},
    };
    int error = 0;

    for (size_t i = 0; !error && i < ARRAY_SIZE(rows); i++)
        if (change->mask & rows[i].mask)
            error = check_limit(rows[i].field, rows[i].value, rows[i].least, rows[i].limit,
                                rows[i].most, why);
    return error;
}

static int check_state(const struct qp *qp, const struct qp_change *change, struct refusal *why)
{
    enum ibv_qp_state state = qp->attributes.qp_state;

    if (change->mask & IBV_QP_CUR_STATE && change->after.cur_qp_state != state)
        return refuse(why, -EINVAL, "cur_qp_state is %s, and the queue pair is in %s",
                      qp_state_name(change->after.cur_qp_state), qp_state_name(state));
    return transition_check(qp->type, state,
                            change->mask & IBV_QP_STATE ? change->after.qp_state : state,
                            change->mask, why);
}

/* The adapter changes the state by itself when a request fails, and says so only if asked. */
static int check_fresh_state(struct qp *qp, const struct qp_change *change, int error,
                             struct refusal *why)
{
    struct ext_qp_report report;

    if (!qp->object.context->device->capabilities.extended || qp_refresh(qp, &report, NULL))
        return error;
    return check_state(qp, change, why);
}

static int check_change(struct qp *qp, const struct qp_change *change, bool privileged,
                        struct refusal *why)
{
    const struct device *device = qp->object.context->device;
    const struct ibv_qp_attr *after = &change->after;
    int error = check_state(qp, change, why);

    if (error)
        error = check_fresh_state(qp, change, error, why);
    if (error)
        return error;
    if (change->mask & (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE))
        return refuse(why, -EOPNOTSUPP, "the mask asks for an alternate path, and %s has none",
                      device->name);
    if (change->mask & IBV_QP_QKEY && after->qkey & CONTROLLED_QKEY && !privileged)
        return refuse(why, -EPERM, "qkey is %#x, and those from %#x up are for administrators",
                      after->qkey, CONTROLLED_QKEY);
    if (after->qp_state == IBV_QPS_SQD)
        error = check_extended(device, "way to drain a send queue", why);
    return error ? error : check_values(&device->capabilities, change, why);
}

static int find_path(struct device *device, struct qp_change *change, struct refusal *why)
{
    const struct in6_addr peer = net_address_from_bytes(AF_INET6, &change->after.ah_attr.grh.dgid);

    if (net_address_is_multicast(&peer))
        return refuse(why, -EOPNOTSUPP, "ah_attr.grh.dgid is %s, and only datagrams have multicast",
                      net_address_format(&peer).text);
    int error = path_resolve(device, &change->after.ah_attr, &change->path, why);
    uint32_t mtu = 128U << change->after.path_mtu;
    uint32_t active_mtu = net_port_state(device->port)->path_mtu;

    change->after.ah_attr.grh.hop_limit = change->path.route.hop_limit;
    if (!error && !change->path.own && mtu > active_mtu)
        return refuse(why, -EINVAL, "path_mtu is %u bytes, over the port's active_mtu of %u", mtu,
                      active_mtu);
    return error;
}

static int send_change(const struct qp *qp, const struct qp_change *change, struct refusal *why)
{
    struct device *device = qp->object.context->device;
    const struct ibv_qp_attr *after = &change->after;
    struct mana_modify_qp_request request = {
        .adapter = device->adapter,
        .qp = qp->adapter_handle,
        /* The command has no field for the drain event: its mask bit is the value. */
        .mask = change->mask & ~(after->en_sqd_async_notify ? 0 : IBV_QP_EN_SQD_ASYNC_NOTIFY),
        .state = after->qp_state,
        .path_mtu = after->path_mtu,
        .receive_psn = after->rq_psn,
        .send_psn = after->sq_psn,
        .peer_qpn = after->dest_qp_num,
        .responder_reads = after->max_dest_rd_atomic,
        .retries = after->retry_cnt,
        .rnr_retries = after->rnr_retry,
        .rnr_timer = after->min_rnr_timer,
        .qkey = after->qkey,
        .access = after->qp_access_flags &
                  (QP_ACCESS | (device->capabilities.extended ? EXT_ACCESS_FLUSH : 0)),
        .ack_timeout = after->timeout,
        .requester_reads = after->max_rd_atomic,
    };

    if (change->mask & IBV_QP_AV)
        request.path = path_for_connection(device, &change->path, qp->number, after->dest_qp_num);
    return GDMA_SEND(&device->gdma, MANA_CMD_MODIFY_QP, &request, why);
}

int qp_modify(struct qp *qp, const struct ibv_qp_attr *attributes, uint32_t mask, bool privileged,
              struct refusal *why)
{
    struct device *device = qp->object.context->device;

    mask &= ~transition_ignored(qp->type);
    struct qp_change change = {.after = contract_qp_merge(qp->attributes, attributes, mask),
                               .mask = mask};
    int error = check_change(qp, &change, privileged, why);

    if (!error && mask & IBV_QP_AV)
        error = find_path(device, &change, why);
    if (error)
        return error;

    error = send_change(qp, &change, why);
    if (error) {
        if (error == -EINVAL)
            check_fresh_state(qp, &change, error, why);
        return error;
    }
    /* Faults from before a reset are told with the attributes that they had. */
    if (change.after.qp_state == IBV_QPS_RESET)
        faults_collect(device);
    if (mask & IBV_QP_AV)
        qp->source = change.path.source;
    if (!(mask & IBV_QP_STATE))
        change.after.qp_state = qp->attributes.qp_state;
    qp->attributes = change.after;
    list_for_each (other, &qp->handles, struct qp, handles) {
        other->attributes = qp->attributes;
        other->source = qp->source;
    }
    qp->failure_counted &= change.after.qp_state == IBV_QPS_ERR;
    return 0;
}

int qp_refresh(struct qp *qp, struct ext_qp_report *report, struct refusal *why)
{
    struct ext_query_qps_request request = {.count = 1, .qpn = {qp->number}};
    struct ext_query_qps_response response;
    int error = GDMA_CALL(object_gdma(&qp->object), EXT_QUERY_QPS, &request, &response, why);

    if (error)
        return error;
    *report = response.qps[0];
    if (report->qpn != qp->number || report->state > IBV_QPS_ERR)
        return refuse(why, -EPROTO, "asked about queue pair %u, the PF described %u in state %u",
                      qp->number, report->qpn, report->state);
    qp->attributes.qp_state = report->state;
    return 0;
}
