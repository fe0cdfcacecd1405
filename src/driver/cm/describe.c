/* Writes identifiers and messages as JSON. */
#include "cm/describe.h"

#include "extension/wqe.h"
#include "service/json.h"

#include <errno.h>

#define PORT_NUMBER 1
#define MULTICAST_QPN 0xffffff

/* Adds the members of `more`, and takes over both. */
static json_t *joined(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* The reader's resources answer the writer's depth, and the other way round. */
static json_t *describe_message(const struct cm_message *message, size_t private_at)
{
    const struct cm_terms *terms = &message->terms;

    return json_pack("{si sI si si si si si si so}", "qp_num", terms->qpn, "qkey",
                     (json_int_t)terms->qkey, "responder_resources", terms->initiator_depth,
                     "initiator_depth", terms->responder_resources, "flow_control",
                     terms->flow_control, "retry_count", terms->retry_count, "rnr_retry_count",
                     terms->rnr_retry_count, "srq", terms->srq, "private_data",
                     json_bytes(message->private_data + private_at,
                                cm_private_size(message->kind) - private_at));
}

static int source_index(const struct id *id)
{
    return net_port_find_gid(id->cm_device->device->port, &id->path.local);
}

/* GIDs are IPv6 text even when they hold an IPv4 address. */
static json_t *describe_gid(const struct in6_addr *gid)
{
    return json_sprintf("%s%s", net_address_family(gid) == AF_INET ? "::ffff:" : "",
                        net_address_format(gid).text);
}

static json_t *describe_path_from(const struct id *id, const struct cm_path *path)
{
    return json_pack("{so so si si si si}", "sgid", describe_gid(&path->local), "dgid",
                     describe_gid(&path->remote), "sgid_index",
                     source_index(id) < 0 ? NET_PORT_GIDS : source_index(id), "flow_label",
                     path->flow_label, "hop_limit", path->hop_limit, "traffic_class",
                     path->traffic_class);
}

static json_t *describe_path(const struct id *id)
{
    return describe_path_from(id, &id->path);
}

json_t *describe_group(const struct id *id, const struct cm_path *path, uint32_t membership)
{
    return json_pack("{si si so sI}", "qp_num", MULTICAST_QPN, "qkey", RDMA_UDP_QKEY, "path",
                     describe_path_from(id, path), "membership", (json_int_t)membership);
}

json_t *describe_request(const struct id *listener, const struct cm_message *request)
{
    return joined(describe_message(request, CM_IP_HEADER_SIZE),
                  json_pack("{si}", "listener", listener->handle));
}

json_t *describe_answer(const struct id *id, const struct cm_message *answer)
{
    json_t *fields = describe_message(answer, 0);

    if (answer->kind != CM_SIDR_REP)
        return fields;
    return joined(fields, json_pack("{so}", "path", describe_path(id)));
}

static json_t *describe_address(const struct cm_address *address)
{
    return json_pack("{ss si sI}", "address", net_address_format(&address->ip).text, "port",
                     address->port, "scope", (json_int_t)address->scope);
}

static bool has_destination(const struct id *id)
{
    return !IN6_IS_ADDR_UNSPECIFIED(&id->destination.ip);
}

json_t *describe_route(const struct id *id)
{
    json_t *route = json_object();

    if (id->state != ID_IDLE)
        route = joined(route, json_pack("{so}", "source", describe_address(&id->source)));
    if (has_destination(id))
        route = joined(route, json_pack("{so}", "destination", describe_address(&id->destination)));
    if (!id->cm_device)
        return route;
    const struct device *device = id->cm_device->device;

    return joined(route, json_pack("{so sI si so si si}", "node_guid", json_hex(device->node_guid),
                                   "ibdev_index", (json_int_t)device->index, "port_num",
                                   PORT_NUMBER, "path", describe_path(id), "mtu", id->path.mtu,
                                   "ack_timeout", id->path.ack_timeout));
}

static json_t *attributes_for_init(const struct id *id)
{
    int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT, access = 0;

    if (id_is_datagram(id))
        return json_pack("{si si si}", "qp_attr_mask", mask | IBV_QP_QKEY, "port_num", PORT_NUMBER,
                         "qkey", RDMA_UDP_QKEY);
    if (id->connection)
        access = IBV_ACCESS_REMOTE_WRITE;
    if (id->connection && (id->connection->remote.initiator_depth || !id->connection->remote_id))
        access |= IBV_ACCESS_REMOTE_READ | (id->cm_device->device->capabilities.extended
                                                ? IBV_ACCESS_REMOTE_ATOMIC | EXT_ACCESS_FLUSH
                                                : 0);
    return json_pack("{si si si}", "qp_attr_mask", mask | IBV_QP_ACCESS_FLAGS, "port_num",
                     PORT_NUMBER, "qp_access_flags", access);
}

/* The RNR timer stays 0, which means 655 ms, as programs written for Linux expect. */
static json_t *attributes_for_rtr(const struct id *id)
{
    const struct cm_connection *connection = id->connection;
    uint32_t most = id->cm_device->device->capabilities.max_qp_rd_atom;
    bool responds = id->qp_type == IBV_QPT_RC || id->qp_type == IBV_QPT_XRC_RECV;

    return json_pack("{si so si si si si}", "qp_attr_mask",
                     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         (responds ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
                     "path", describe_path(id), "path_mtu", id->path.mtu, "dest_qp_num",
                     connection->remote.qpn, "rq_psn", connection->local.psn, "max_dest_rd_atomic",
                     MIN(connection->remote.initiator_depth, most));
}

static json_t *attributes_for_rts(const struct id *id)
{
    const struct cm_connection *connection = id->connection;
    uint32_t most = id->cm_device->device->capabilities.max_qp_init_rd_atom;
    bool retries = id->qp_type == IBV_QPT_RC || id->qp_type == IBV_QPT_XRC_SEND;

    /* Only the REQ has a retry count, and only the side that sent it holds a port. */
    return json_pack(
        "{si si si si si si}", "qp_attr_mask",
        IBV_QP_STATE | IBV_QP_SQ_PSN | (id->qp_type == IBV_QPT_UC ? 0 : IBV_QP_TIMEOUT) |
            (retries ? IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0),
        "sq_psn", connection->remote.psn, "timeout", id->path.ack_timeout, "retry_cnt",
        id->port ? connection->local.retry_count : connection->remote.retry_count, "rnr_retry",
        connection->remote.rnr_retry_count, "max_rd_atomic",
        MIN(connection->remote.responder_resources, most));
}

static bool knows_peer(const struct id *id)
{
    return id->connection && id->connection->remote_id && id->connection->state != CM_CLOSED &&
           id->connection->state != CM_ANSWERED;
}

int describe_qp_attributes(const struct id *id, enum ibv_qp_state state, json_t **out,
                           struct refusal *why)
{
    if (!id->cm_device)
        return id_refuse_state(id, "describe a queue pair without a device", why);
    if (state == IBV_QPS_INIT)
        *out = attributes_for_init(id);
    else if (state != IBV_QPS_RTR && state != IBV_QPS_RTS)
        return refuse(why, -EINVAL, "qp_state is %d, and not INIT, RTR or RTS", state);
    else if (id_is_datagram(id))
        *out = json_pack("{si}", "qp_attr_mask",
                         IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0));
    else if (!knows_peer(id))
        return id_refuse_state(id, "describe the peer's queue pair", why);
    else
        *out = state == IBV_QPS_RTR ? attributes_for_rtr(id) : attributes_for_rts(id);
    return 0;
}

static json_t *address_text(const struct cm_address *address)
{
    return json_sprintf(net_address_family(&address->ip) == AF_INET ? "%s:%u" : "[%s]:%u",
                        net_address_format(&address->ip).text, address->port);
}

json_t *describe_id(const struct id *id)
{
    const struct client_identity *owner = client_identity(id->session->client);
    uint32_t qpn = id->connection ? id->connection->local.qpn : 0;

    return json_pack("{ss? si sI so si ss ss so so so}", "device",
                     id->cm_device ? id->cm_device->device->name : NULL, "pid", owner->pid, "uid",
                     (json_int_t)owner->uid, "command", json_text(owner->command), "id", id->handle,
                     "state", id_state_name(id), "port_space",
                     id->space == CM_SPACE_TCP   ? "tcp"
                     : id->space == CM_SPACE_UDP ? "udp"
                                                 : "ib",
                     "source", id->state == ID_IDLE ? json_null() : address_text(&id->source),
                     "destination",
                     has_destination(id) ? address_text(&id->destination) : json_null(), "qp",
                     qpn ? json_integer(qpn) : json_null());
}
