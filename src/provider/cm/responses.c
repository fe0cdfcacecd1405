/* Reads routes, queue pair attributes and events from JSON. */
#include "cm/commands.h"

#include <arpa/inet.h>
#include <string.h>

#include "control/fields.h"
#include "verbs/device.h"

enum {
    PORT_NUMBER = 1,
    DEFAULT_PKEY = 0xffff,
    SELECTOR_EXACTLY = 2,
    RATE_100_GBPS = 16,
};

static void read_address(const json_t *given, struct sockaddr_in6 *out)
{
    const char *text = field_text(given, "address");
    struct sockaddr_in ipv4 = {AF_INET, htons(field_number(given, "port")), {0}, {0}};

    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1) {
        memcpy(out, &ipv4, sizeof(ipv4));
    } else if (inet_pton(AF_INET6, text, &out->sin6_addr) == 1) {
        out->sin6_family = AF_INET6;
        out->sin6_port = ipv4.sin_port;
        out->sin6_scope_id = field_number(given, "scope");
    }
}

void cm_read_route(const json_t *result, struct rdma_ucm_query_route_resp *route)
{
    const json_t *path = json_object_get(result, "path");
    struct ib_user_path_rec *record = &route->ib_route[0];

    read_address(json_object_get(result, "source"), &route->src_addr);
    read_address(json_object_get(result, "destination"), &route->dst_addr);
    if (!path)
        return;
    route->node_guid = htobe64(field_number(result, "node_guid"));
    route->ibdev_index = device_shown_index(field_number(result, "ibdev_index"));
    route->port_num = field_number(result, "port_num");
    *record = (struct ib_user_path_rec){
        .flow_label = htobe32(field_number(path, "flow_label")),
        .reversible = 1,
        .mtu = field_number(result, "mtu"),
        .pkey = DEFAULT_PKEY,
        .hop_limit = field_number(path, "hop_limit"),
        .traffic_class = field_number(path, "traffic_class"),
        .numb_path = 1,
        .mtu_selector = SELECTOR_EXACTLY,
        .rate_selector = SELECTOR_EXACTLY,
        .rate = RATE_100_GBPS,
        .packet_life_time_selector = SELECTOR_EXACTLY,
        /* The timeout covers a packet's way there and back. */
        .packet_life_time = MAX(field_number(result, "ack_timeout"), 1) - 1,
    };
    inet_pton(AF_INET6, field_text(path, "sgid"), record->sgid);
    inet_pton(AF_INET6, field_text(path, "dgid"), record->dgid);
    route->num_paths = record->mtu != 0;
}

static void read_path(const json_t *path, struct ib_uverbs_ah_attr *attributes)
{
    static const struct field fields[] = {
        FIELD(struct ib_uverbs_global_route, flow_label),
        FIELD(struct ib_uverbs_global_route, sgid_index),
        FIELD(struct ib_uverbs_global_route, hop_limit),
        FIELD(struct ib_uverbs_global_route, traffic_class),
    };

    if (!path)
        return;
    fields_read(path, fields, ARRAY_SIZE(fields), &attributes->grh);
    inet_pton(AF_INET6, field_text(path, "dgid"), attributes->grh.dgid);
    attributes->is_global = 1;
    attributes->port_num = PORT_NUMBER;
}

#define QP_FIELD(member) FIELD(struct ib_uverbs_qp_attr, member)

void cm_read_qp_attributes(const json_t *result, struct ib_uverbs_qp_attr *attributes)
{
    static const struct field fields[] = {
        QP_FIELD(qp_attr_mask),  QP_FIELD(path_mtu),
        QP_FIELD(qkey),          QP_FIELD(rq_psn),
        QP_FIELD(sq_psn),        QP_FIELD(dest_qp_num),
        QP_FIELD(port_num),      QP_FIELD(qp_access_flags),
        QP_FIELD(max_rd_atomic), QP_FIELD(max_dest_rd_atomic),
        QP_FIELD(timeout),       QP_FIELD(retry_cnt),
        QP_FIELD(rnr_retry),
    };

    fields_read(result, fields, ARRAY_SIZE(fields), attributes);
    read_path(json_object_get(result, "path"), &attributes->ah_attr);
}

static uint8_t read_private_data(const json_t *result, uint8_t bytes[RDMA_MAX_PRIVATE_DATA])
{
    size_t count = field_bytes(result, "private_data", bytes, UINT8_MAX);

    return MIN(count, UINT8_MAX);
}

#define CONNECTION_FIELD(member) FIELD(struct rdma_ucm_conn_param, member)

void cm_read_event(const json_t *result, bool datagram, struct rdma_ucm_event_resp *event)
{
    static const struct field fields[] = {
        CONNECTION_FIELD(qp_num),
        CONNECTION_FIELD(srq),
        CONNECTION_FIELD(responder_resources),
        CONNECTION_FIELD(initiator_depth),
        CONNECTION_FIELD(flow_control),
        CONNECTION_FIELD(retry_count),
        CONNECTION_FIELD(rnr_retry_count),
    };
    struct rdma_ucm_conn_param *connection = &event->param.conn;
    struct rdma_ucm_ud_param *service = &event->param.ud;

    event->id = field_number(result, "id");
    event->event = field_number(result, "event");
    event->status = field_number(result, "status");
    if (json_object_get(result, "arg")) {
        uint64_t argument = field_number(result, "arg");

        memcpy(&event->param, &argument, sizeof(argument));
    } else if (datagram) {
        service->qp_num = field_number(result, "qp_num");
        service->qkey = field_number(result, "qkey");
        service->private_data_len = read_private_data(result, service->private_data);
        read_path(json_object_get(result, "path"), &service->ah_attr);
    } else {
        fields_read(result, fields, ARRAY_SIZE(fields), connection);
        connection->private_data_len = read_private_data(result, connection->private_data);
    }
}
