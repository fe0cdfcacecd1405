/* The methods that list, open and query devices. */
#include "verbs/request.h"

#include "base/log.h"
#include "contract/version.h"
#include "extension/commands.h"
#include "rdma/checks.h"
#include "rdma/faults.h"
#include "rdma/limits.h"
#include "rdma/path.h"
#include "service/json.h"

#include <arpa/inet.h>

#include <string.h>

/* MANA reports none of these: they are what Linux's driver says. */
#define ACK_DELAY_CODE 16
#define WIDTH_4X 2
#define SPEED_EDR 32

static int check_version(struct verb_request *request)
{
    uint32_t version = param_u32(request->params, "version");
    int error = request_check(request);

    if (!error && version != CONTRACT_VERSION)
        return refuse(
            &request->why, -EPROTONOSUPPORT,
            "the provider speaks version %u and the daemon %d: use the two from one build", version,
            CONTRACT_VERSION);
    return error;
}

/* VFIO cannot keep a function's clients apart, so they have to be trusted. */
static bool is_admitted(const struct device *device, const struct client *client)
{
    return device->spec.type != BUS_VFIO || client_is_admin(client) ||
           (device->spec.has_group && client_in_group(client, device->spec.group));
}

static json_t *device_json(const struct device *device, bool ethernet)
{
    return json_pack("{so sI so sb}", "name",
                     json_sprintf("%s%s", device->name, ethernet ? DEVICE_ETHERNET_SUFFIX : ""),
                     "index", (json_int_t)(ethernet ? device->ethernet_index : device->index),
                     "node_guid", json_hex(ethernet ? 0 : device->node_guid), "extended",
                     !ethernet && device->capabilities.extended);
}

static json_t *add_devices(json_t *list, const struct client *client, bool ethernet)
{
    for (struct device *device = device_next(NULL); device; device = device_next(device))
        if ((ethernet ? device_offers_ethernet(device) : device->state == DEVICE_RUNNING) &&
            is_admitted(device, client) &&
            device_is_visible(device, client_identity(client)->netns))
            list = json_appended(list, device_json(device, ethernet));
    return list;
}

/* Many programs take the first device, so those for raw Ethernet come last. */
int serve_context_devices(struct verb_request *request)
{
    const struct client *client = call_client(request->call);
    int error = check_version(request);

    if (error)
        return error;
    json_t *list = add_devices(add_devices(json_array(), client, false), client, true);

    return request_answer(request, json_pack("{so}", "devices", list));
}

static json_t *attributes_json(const struct context *context)
{
    const struct device *device = context->device;
    const struct device_capabilities *can = &context->limits;
    const struct bus_info *bus = bus_info(device->gdma.bus);
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"vendor_id", bus->vendor_id},
        {"vendor_part_id", context_gdma_device(context)->id.type}, /* as Linux has it */
        {"phys_port_cnt", context->ethernet ? device->vport_count : 1},
        {"hw_ver", bus->revision},
        {"max_qp", can->max_qp},
        {"max_qp_wr", can->max_qp_wr},
        {"max_sge", MIN(can->max_send_sge, can->max_recv_sge)},
        {"max_sge_rd", MIN(can->max_send_sge, can->max_recv_sge)},
        {"max_cq", can->max_cq},
        {"max_cqe", can->max_cqe},
        {"max_mr", can->max_mr},
        {"max_pd", can->max_pd},
        {"max_qp_rd_atom", can->max_qp_rd_atom},
        {"max_qp_init_rd_atom", can->max_qp_init_rd_atom},
        {"max_res_rd_atom", MIN((uint64_t)can->max_qp_rd_atom * can->max_qp, INT32_MAX)},
        {"max_mw", can->max_mw},
        {"max_ah", can->max_ah},
        {"max_srq", can->max_srq},
        {"max_srq_wr", can->max_srq_wr},
        {"max_mcast_grp", can->extended ? EXT_GROUPS_MAX : 0},
        {"max_mcast_qp_attach", can->extended ? EXT_GROUP_QPS_MAX : 0},
        {"max_total_mcast_qp_attach", can->extended ? EXT_GROUPS_MAX * EXT_GROUP_QPS_MAX : 0},
        {"max_srq_sge", can->max_srq ? can->max_recv_sge : 0},
        {"local_ca_ack_delay", ACK_DELAY_CODE},
        {"max_inline_data", can->max_inline_data},
    };
    json_t *attributes =
        json_pack("{ss so so so}", "fw_ver", device->firmware, "node_guid",
                  json_hex(context->ethernet ? 0 : device->node_guid), "max_mr_size",
                  json_hex(can->max_mr_size), "page_size_cap", json_hex(can->page_sizes));

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (json_object_set_new(attributes, numbers[i].name,
                                json_integer((json_int_t)numbers[i].value))) {
            json_decref(attributes);
            return NULL;
        }
    }
    return attributes;
}

/* Where the page of the context's EQs is in the file that has its own. */
static uint64_t eq_doorbell_offset(const struct context *context, const struct bus_grant *grant)
{
    const struct gdma *gdma = &context->device->gdma;

    return grant->doorbell_offset - gdma_doorbell_offset(gdma, context->doorbell_page) +
           gdma_doorbell_offset(gdma, context_gdma_device(context)->doorbell_page);
}

static json_t *grant_json(struct verb_request *request)
{
    const struct bus_grant *grant = bus_context_grant(request->context->bus);
    const int fds[] = {grant->arena_fd, request->fds_to_close[0], grant->doorbell_fd,
                       grant->iommu_fd};
    bool hosts = grant->access == BUS_ACCESS_ENGINE;
    json_t *answer =
        json_pack("{sb sI so}", "extended", request->context->limits.extended, "arena_bytes",
                  (json_int_t)grant->arena_size, "attributes", attributes_json(request->context));

    memcpy(request->fds, fds, sizeof(fds));
    request->fd_count = ARRAY_SIZE(fds) - hosts;
    request->fds_to_close[1] = bus_context_take_socket(request->context->bus);
    // clang-format off
    json_t *access = hosts ? json_pack("{s[sss]}", "descriptors", "arena", "events", "firmware")
        : json_pack("{s{sI sI sI} s{ss sI} s[ssss]}",
                    "doorbell", "offset", (json_int_t)grant->doorbell_offset,
                                "bytes", (json_int_t)grant->doorbell_size,
                                "eq_offset", (json_int_t)eq_doorbell_offset(request->context, grant),
                    "memory", "kind", grant->access == BUS_ACCESS_TYPE1 ? "type1" : "iommufd",
                              "ioas", (json_int_t)grant->ioas,
                    "descriptors", "arena", "events", "doorbell", "iommu");
    // clang-format on

    if (json_object_update_new(answer, access) == 0)
        return answer;
    json_decref(answer);
    return NULL;
}

static int open_device(struct verb_request *request, struct device *device, bool ethernet)
{
    request->context->ethernet = ethernet;
    int events = context_open(request->context, device, &request->why);

    if (events < 0)
        return events;
    request->fds_to_close[0] = events;
    limits_offer(request->context);
    return request_answer(request, grant_json(request));
}

static struct device *find_ethernet(const char *name)
{
    struct device *device = device_next(NULL);

    while (device && !(device_offers_ethernet(device) && device_names_ethernet(device->name, name)))
        device = device_next(device);
    return device;
}

static int find_device(struct verb_request *request, const char *name, struct device **out,
                       bool *ethernet)
{
    const struct client *client = call_client(request->call);
    struct device *device = device_find(name);

    *ethernet = !device;
    if (!device)
        device = find_ethernet(name);
    if (!device || !device_is_visible(device, client_identity(client)->netns))
        return refuse(&request->why, -ENODEV, "there is no device named '%.64s'", name);
    if (!is_admitted(device, client))
        return refuse(&request->why, -EACCES,
                      "%s is a PCI function, which only root and the group of its link may open",
                      name);
    *out = device;
    return (*ethernet ? device_hold_function : device_hold)(device, &request->why);
}

int serve_context_open(struct verb_request *request)
{
    const char *name = param_string(request->params, "device");
    struct device *device;
    bool ethernet;
    int error = check_version(request);

    if (!error)
        error = find_device(request, name, &device, &ethernet);
    if (error)
        return error;
    error = request_attach_context(request);
    if (!error && (error = open_device(request, device, ethernet))) {
        request_note_refusal(request, device, error);
        serve_context_close(request);
    }
    device_drop(device);
    return error;
}

int serve_context_close(struct verb_request *request)
{
    if (!request->context)
        return refuse(&request->why, -EINVAL, "this connection has no context");
    context_close(request->context);
    request_detach_context(request);
    return 0;
}

static json_t *gid_json(unsigned int index, const struct net_gid *gid)
{
    char text[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, &gid->address, text, sizeof(text));
    return json_pack("{si ss si}", "index", index, "gid", text, "ifindex", gid->ifindex);
}

static json_t *gids_json(const struct device *device)
{
    json_t *list = json_array();

    for (unsigned int i = 0; i < NET_PORT_GIDS; i++) {
        const struct net_gid *gid = net_port_gid(device->port, i);

        if (gid && json_array_append_new(list, gid_json(i, gid))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static int active_mtu(const struct device *device)
{
    return IBV_MTU_256 + __builtin_ctz(net_port_state(device->port)->path_mtu / 256);
}

static int read_port(struct verb_request *request)
{
    uint32_t port = param_u32(request->params, "port");
    int error = request_check(request);

    if (!error && request->context->ethernet)
        return check_limit("port", port, 1, "phys_port_cnt", request->context->device->vport_count,
                           &request->why);
    return error ? error : check_port("port", port, &request->why);
}

static json_t *ethernet_port_json(const struct device *device)
{
    bool active = device_has_carrier(device);

    return json_pack("{si si si si si si}", "state", active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
                     "phys_state", active ? NET_PHYSICAL_LINK_UP : NET_PHYSICAL_POLLING, "max_mtu",
                     IBV_MTU_4096, "active_mtu", active_mtu(device), "active_width", WIDTH_4X,
                     "active_speed", SPEED_EDR);
}

int serve_context_port(struct verb_request *request)
{
    struct device *device = request->context->device;
    int error = read_port(request);

    if (error)
        return error;
    if (request->context->ethernet)
        return request_answer(request, ethernet_port_json(device));
    device_settle_gids(device);
    // clang-format off
    return request_answer(request, json_pack("{si si si si sI si si si so}",
        "state", device_port_is_active(device) ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
        "phys_state", device_physical_state(device),
        "max_mtu", IBV_MTU_4096,
        "active_mtu", active_mtu(device),
        "max_msg_sz", (json_int_t)device->capabilities.max_message_size,
        "gid_tbl_len", NET_PORT_GIDS,
        "active_width", WIDTH_4X,
        "active_speed", SPEED_EDR,
        "gids", gids_json(device)));
    // clang-format on
}

/* A program that reads the table from its start expects empty entries. */
static bool is_walking_gids(struct context *context, uint32_t index)
{
    context->gids_walked += index == context->gids_walked;
    return index && index < context->gids_walked;
}

int serve_context_gid(struct verb_request *request)
{
    struct context *context = request->context;
    uint32_t index = param_u32(request->params, "index");
    const struct net_gid *gid;
    int error = read_port(request);

    if (!error)
        error = gid_find(context->device, "index", index, &gid, &request->why);
    if (!is_walking_gids(context, index) && error == -ENODATA)
        log_info("%s (pid %d): %s", context->owner.command, context->owner.pid, request->why.text);
    return error ? error : request_answer(request, gid_json(index, gid));
}

int serve_context_report(struct verb_request *request)
{
    static const char *const kinds[] = {"refusal", "impossible_entry", NULL};
    struct context *context = request->context;
    struct device *device = context->device;
    bool impossible = param_choice(request->params, "kind", kinds);
    uint32_t count = param_u32_or(request->params, "count", 1);
    struct refusal message;

    refusal_set(&message, "%s", param_string(request->params, "message"));
    int error = request_check(request);

    if (error)
        return error;
    *(impossible ? &device->counters.gdma.impossible_entries : &device->counters.refusals) += count;
    if (context_explain(context, context->device, impossible ? "device" : "refusal", 0, NULL,
                        message.text))
        log_write(impossible ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s: %s (pid %d) reports: %s",
                  device->name, context->owner.command, context->owner.pid, message.text);
    return 0;
}
