/* Methods about devices: identity, limits, registers, reset and namespaces. */
#include <inttypes.h>
#include <stdio.h>

#include "admin/handlers.h"
#include "config/link.h"
#include "device/statistics.h"

/* What the operator called each namespace, by cookie. */
static json_t *namespace_names;

struct cookie_text {
    char text[24];
};

static struct cookie_text format_cookie(uint64_t cookie)
{
    struct cookie_text key;

    snprintf(key.text, sizeof(key.text), "0x%" PRIx64, cookie);
    return key;
}

static json_t *describe_guid(uint64_t guid)
{
    return json_sprintf("%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48), (uint16_t)(guid >> 32),
                        (uint16_t)(guid >> 16), (uint16_t)guid);
}

static json_t *describe_namespace(uint64_t cookie)
{
    json_t *name = json_object_get(namespace_names, format_cookie(cookie).text);

    return !cookie ? json_null() : name ? json_incref(name) : json_hex(cookie);
}

static json_t *describe_device(const struct device *device)
{
    static const struct bus_info no_bus;
    bool running = device->state == DEVICE_RUNNING;
    const struct bus_info *bus = running ? bus_info(device->gdma.bus) : &no_bus;
    const char *address =
        device->spec.pci_address ? device->spec.pci_address : device->spec.socket_path;

    return json_pack(
        "{ss si ss ss so so sb ss? so so so so so so sI sI so}", "device", device->name, "index",
        device->index, "type", link_type_names[device->spec.type], "state",
        device_state_name(device->state), "node_guid", describe_guid(device->node_guid), "firmware",
        json_text(device->firmware), "extensions", device->capabilities.extended, "bus", bus->name,
        "address", json_text(running && address ? bus->address : address), "pci_id",
        running ? json_sprintf("%04x:%04x", bus->vendor_id, bus->device_id) : json_null(),
        "adapter_pid", bus->adapter_pid ? json_integer(bus->adapter_pid) : json_null(), "netdev",
        json_text(device->spec.netdev), "netns", describe_namespace(device->netns), "max_page_size",
        device->spec.max_page_size ? json_integer((json_int_t)device->spec.max_page_size)
                                   : json_null(),
        "vectors", (json_int_t)bus->vectors, "restarts", (json_int_t)device->counters.restarts,
        "failure", json_text(device->failure.text[0] ? device->failure.text : NULL));
}

void dev_list(struct call *call)
{
    admin_list_devices(call, describe_device);
}

static json_t *describe_limits(const struct device_capabilities *can)
{
#define LIMIT(name) #name, (json_int_t)MIN((uint64_t)can->name, (uint64_t)INT64_MAX)
    return json_pack("{sI sI sI sI sI sI sI sI sI sI sI sI sI sI sI sI sI}", LIMIT(max_qp),
                     LIMIT(max_qp_wr), LIMIT(max_send_sge), LIMIT(max_recv_sge),
                     LIMIT(max_inline_data), LIMIT(max_message_size), LIMIT(max_qp_rd_atom),
                     LIMIT(max_qp_init_rd_atom), LIMIT(max_cq), LIMIT(max_cqe), LIMIT(max_mr),
                     LIMIT(max_mr_size), LIMIT(max_mw), LIMIT(max_pd), LIMIT(max_srq),
                     LIMIT(max_srq_wr), LIMIT(max_ah));
#undef LIMIT
}

static json_t *describe_capabilities(const struct device_capabilities *can)
{
    const struct {
        const char *name;
        bool supported, extension;
    } features[] = {
        {"rc", true, false},
        {"send", true, false},
        {"rdma_write", true, false},
        {"rdma_read", true, false},
        {"immediate_data", true, false},
        {"completion_channels", true, false},
        {"uc", can->extended, true},
        {"ud", can->extended, true},
        {"srq", can->max_srq > 0, true},
        {"atomics", can->extended, true},
        {"memory_windows", can->max_mw > 0, can->extended},
        {"inline_data", can->max_inline_data > 0, true},
        {"solicited_events", can->extended, true},
        {"timestamps", can->extended, true},
        {"send_queue_drain", can->extended, true},
        {"cq_resize", can->extended, true},
        {"reregistration", can->extended, true},
    };
    json_t *list = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(features); i++)
        if (features[i].supported)
            list = json_appended(list, json_pack("{ss sb}", "name", features[i].name, "extension",
                                                 features[i].extension));
    return list;
}

static json_t *describe_fully(const struct device *device)
{
    const struct device_capabilities *can = &device->capabilities;
    json_t *description = describe_device(device), *page_sizes = json_array();

    for (int bit = 0; bit < 63; bit++)
        if (can->page_sizes >> bit & 1)
            page_sizes = json_appended(page_sizes, json_integer(1LL << bit));
    if (json_object_update_new(description,
                               json_pack("{so so so}", "page_sizes", page_sizes, "limits",
                                         describe_limits(can), "capabilities",
                                         describe_capabilities(can))) == 0)
        return description;
    json_decref(description);
    return NULL;
}

void dev_query(struct call *call)
{
    admin_list_devices(call, describe_fully);
}

void dev_reset(struct call *call)
{
    struct device *device = admin_device(call);

    if (device)
        device_reset(device, admin_answer, call);
}

void dev_set_netns(struct call *call)
{
    struct params params = call_params(call);
    uint64_t cookie = param_u64(params, "cookie");
    const char *name = param_string_or(params, "name", NULL);
    struct device *device = admin_device(call);

    if (!device)
        return;
    if (!namespace_names)
        namespace_names = json_object();
    if (name)
        json_object_set_new(namespace_names, format_cookie(cookie).text, json_text(name));
    device_set_netns(device, cookie);
    call_done(call);
}

void dev_forget_namespaces(void)
{
    json_decref(namespace_names);
    namespace_names = NULL;
}

static void read_registers(void *call)
{
    struct device *device = admin_device(call);
    struct refusal why;
    json_t *registers;

    if (!device)
        return;
    int error = device_registers(device, &registers, &why);

    if (error)
        call_fail(call, error, "%s", why.text);
    else
        call_reply(call, registers);
}

void dev_registers(struct call *call)
{
    admin_in_task(call, read_registers);
}
