/* The methods for queue pairs and address handles. */
#include "verbs/request.h"

#include "contract/qp_attributes.h"
#include "extension/commands.h"
#include "rdma/checks.h"
#include "rdma/faults.h"
#include "rdma/path.h"
#include "service/json.h"

#include <arpa/inet.h>
#include <string.h>

static struct qp_spec read_spec(struct verb_request *request)
{
    struct params params = request->params;
    struct qp_spec spec;

    spec.pd = request_object(request, "pd", OBJECT_PD);
    spec.type = param_u32(params, "qp_type");
    spec.send_cq = request_object(request, "send_cq", OBJECT_CQ);
    spec.recv_cq = request_object(request, "recv_cq", OBJECT_CQ);
    spec.srq = request_optional_object(request, "srq", OBJECT_SRQ);
    spec.xrcd = request_optional_object(request, "xrcd", OBJECT_XRCD);
    spec.cap.max_send_wr = param_u32(params, "max_send_wr");
    spec.cap.max_recv_wr = param_u32(params, "max_recv_wr");
    spec.cap.max_send_sge = param_u32(params, "max_send_sge");
    spec.cap.max_recv_sge = param_u32(params, "max_recv_sge");
    spec.cap.max_inline_data = param_u32(params, "max_inline_data");
    spec.send_bytes = param_u32(params, "send_bytes");
    spec.recv_bytes = param_u32_or(params, "recv_bytes", 0);
    spec.read_bytes = param_u32_or(params, "read_bytes", 0);
    spec.send_stride = param_u32_or(params, "send_stride", 0);
    spec.recv_stride = param_u32_or(params, "recv_stride", 0);
    return spec;
}

int serve_qp_create(struct verb_request *request)
{
    struct qp_spec spec = read_spec(request);
    struct qp *qp;
    int error = request_check(request);

    if (!error)
        error = qp_create(&spec, &qp, &request->why);
    if (error)
        return error;
    json_t *result = json_pack("{sI sI so so* so*}", "qp", (json_int_t)qp->object.handle, "qp_num",
                               (json_int_t)qp->number, "send", ring_json(&qp->send), "recv",
                               ring_json(&qp->recv), "read", ring_json(&qp->read));

    /* A ring is left out if there is none, but also if there was no memory to describe it. */
    if (json_object_size(result) != 3U + !!qp->recv.bytes + !!qp->read.bytes) {
        json_decref(result);
        result = NULL;
    }
    return request_answer_created(request, &qp->object, result);
}

static struct ibv_ah_attr read_address(struct params all)
{
    struct params params = param_object(all, "ah_attr");
    struct ibv_ah_attr address = {0};

    address.is_global = param_u8(params, "is_global");
    address.port_num = param_u8(params, "port_num");
    address.sl = param_u8(params, "sl");
    address.grh.sgid_index = param_u8(params, "sgid_index");
    address.grh.flow_label = param_u32(params, "flow_label");
    address.grh.hop_limit = param_u8(params, "hop_limit");
    address.grh.traffic_class = param_u8(params, "traffic_class");
    if (inet_pton(AF_INET6, param_string(params, "dgid"), &address.grh.dgid) != 1)
        param_reject(params, "dgid", "must be an IPv6 address, such as ::ffff:127.0.0.1");
    return address;
}

/* Hosts are little-endian, so a field of any width is a prefix of its value. */
static struct ibv_qp_attr read_attributes(struct params params, uint32_t mask)
{
    struct ibv_qp_attr attributes = {0};

    for (const struct contract_qp_field *field = contract_qp_fields; field->name; field++) {
        if (mask & field->mask) {
            uint64_t value = param_range(params, field->name, 0, (1ULL << 8 * field->size) - 1);

            memcpy((char *)&attributes + field->offset, &value, field->size);
        }
    }
    if (mask & IBV_QP_AV)
        attributes.ah_attr = read_address(params);
    return attributes;
}

/* Where the adapter keeps no records, the provider passes on the first error completion it saw. */
static int read_qp(struct verb_request *request, struct qp **out)
{
    uint32_t vendor_code = param_u32_or(request->params, "vendor_err", 0);
    int opcode = (int)param_u32_or(request->params, "opcode", UINT32_MAX);

    *out = request_object(request, "qp", OBJECT_QP);
    int error = request_check(request);

    if (!error && vendor_code && !request->context->device->capabilities.extended)
        faults_note_completion(*out, vendor_code, opcode);
    return error;
}

int serve_qp_modify(struct verb_request *request)
{
    uint32_t mask = param_u32(request->params, "mask");
    struct ibv_qp_attr attributes = read_attributes(request->params, mask);
    struct qp *qp;
    int error = read_qp(request, &qp);

    if (error)
        return error;
    request->qp = qp->number;
    error = qp_modify(qp, &attributes, mask, client_is_admin(call_client(request->call)),
                      &request->why);
    if (error)
        return refuse(&request->why, error, "queue pair %u: %s", qp->number, request->why.text);
    char source[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, &qp->source, source, sizeof(source));
    return mask & IBV_QP_AV ? request_answer(request, json_pack("{ss}", "sgid", source)) : 0;
}

/* Adds all that has been set, for a queue pair that another program may have modified. */
static json_t *add_attributes(json_t *result, const struct ibv_qp_attr *attributes)
{
    const struct ibv_global_route *route = &attributes->ah_attr.grh;
    char gid[INET6_ADDRSTRLEN] = "";

    if (attributes->ah_attr.is_global)
        inet_ntop(AF_INET6, &route->dgid, gid, sizeof(gid));
    int error = json_object_update_new(result, json_pack("{ss si sI si}", "dgid", gid, "sgid_index",
                                                         route->sgid_index, "flow_label",
                                                         (json_int_t)route->flow_label,
                                                         "traffic_class", route->traffic_class));

    for (const struct contract_qp_field *field = contract_qp_fields; field->name; field++) {
        json_int_t value = 0;

        memcpy(&value, (const char *)attributes + field->offset, field->size);
        if (!error && !json_object_get(result, field->name))
            error = json_object_set_new(result, field->name, json_integer(value));
    }
    if (!error)
        return result;
    json_decref(result);
    return NULL;
}

int serve_qp_query(struct verb_request *request)
{
    struct ext_qp_report report;
    struct qp *qp;
    int error = read_qp(request, &qp);

    if (error)
        return error;
    int hop_limit = qp->attributes.ah_attr.grh.hop_limit;

    if (!request->context->device->capabilities.extended) {
        gdma_eq_drain(&request->context->device->events);
        return request_answer(request, json_pack("{si si}", "qp_state", qp->attributes.qp_state,
                                                 "hop_limit", hop_limit));
    }
    error = qp_refresh(qp, &report, &request->why);
    if (error)
        return error;
    json_t *result =
        json_pack("{si si si sI sI}", "qp_state", report.state, "hop_limit", hop_limit,
                  "sq_draining", report.draining, "sq_psn", (json_int_t)report.send_psn, "rq_psn",
                  (json_int_t)report.receive_psn);

    return request_answer(
        request, qp->type == IBV_QPT_XRC_RECV ? add_attributes(result, &qp->attributes) : result);
}

static int change_groups(struct verb_request *request,
                         int (*change)(struct qp *, const struct in6_addr *, struct refusal *))
{
    struct qp *qp = request_object(request, "qp", OBJECT_QP);
    struct in6_addr group;

    if (inet_pton(AF_INET6, param_string(request->params, "gid"), &group) != 1)
        param_reject(request->params, "gid", "must be an IPv6 address, such as ::ffff:239.1.1.1");
    int error = request_check(request);

    if (error || (error = change(qp, &group, &request->why)))
        return error;
    return request_answer(request, json_pack("{sI}", "groups", (json_int_t)qp->group_count));
}

int serve_qp_attach(struct verb_request *request)
{
    return change_groups(request, group_attach);
}

int serve_qp_detach(struct verb_request *request)
{
    return change_groups(request, group_detach);
}

int serve_qp_destroy(struct verb_request *request)
{
    struct qp *qp;
    int error = read_qp(request, &qp);

    return error ? error : object_destroy(&qp->object, &request->why);
}

int serve_ah_resolve(struct verb_request *request)
{
    struct device *device = request->context->device;
    struct ibv_ah_attr address = read_address(request->params);
    struct path path;

    request_object(request, "pd", OBJECT_PD);
    int error = request_check(request);

    if (!error)
        error = check_extended(device, "address handles for programs", &request->why);
    if (!error)
        error = path_resolve(device, &address, &path, &request->why);
    if (error)
        return error;
    struct mana_address_vector vector = path_for_datagram(&path);

    return request_answer(request,
                          json_pack("{so}", "vector", json_bytes(&vector, sizeof(vector))));
}
