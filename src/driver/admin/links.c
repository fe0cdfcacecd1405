/* Methods about links: adding and deleting them, their ports and their addresses. */
#include "admin/handlers.h"
#include "config/link.h"

static json_t *describe_link(const struct device *device)
{
    const struct net_port_state *port = net_port_state(device->port);
    const uint8_t *mac = device->mac;
    bool active = device_port_is_active(device);

    return json_pack("{ss si ss ss ss so so si so sI}", "device", device->name, "port", 1, "type",
                     link_type_names[device->spec.type], "state", active ? "ACTIVE" : "DOWN",
                     "physical_state", net_physical_state_name(device_physical_state(device)),
                     "netdev", json_text(port->link.ifindex ? port->link.name : NULL), "mtu",
                     port->link.ifindex ? json_integer(port->link.mtu) : json_null(), "path_mtu",
                     port->path_mtu, "mac",
                     json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2], mac[3],
                                  mac[4], mac[5]),
                     "link_downed", (json_int_t)device->counters.link_downed);
}

void link_list(struct call *call)
{
    admin_list_devices(call, describe_link);
}

void link_add(struct call *call)
{
    struct params params = call_params(call);
    struct device_spec spec = {.name = param_string(params, "device")};
    struct refusal why;

    spec.type = param_choice(params, "type", link_type_names);
    spec.netdev = param_string_or(params, "netdev", NULL);
    spec.socket_path = param_string_or(params, "socket", NULL);
    spec.pci_address = param_string_or(params, "pci", NULL);
    spec.no_extensions = param_flag(params, "no_extensions");
    if (param_present(params, "iommu"))
        spec.iommu = param_choice(params, "iommu", link_iommu_names);
    if (param_present(params, "group") &&
        link_set_group(&spec, param_string(params, "group"), &why))
        param_reject(params, "group", "%s", why.text);
    if (param_present(params, "max_page_size"))
        spec.max_page_size = param_range(params, "max_page_size", 4096, INT64_MAX);
    if (param_present(params, "vectors"))
        spec.vectors = param_range(params, "vectors", 2, LINK_VECTORS_MAX);
    if (param_present(params, "command_timeout_ms"))
        spec.command_timeout_ms = param_range(params, "command_timeout_ms", 1, LINK_TIMEOUT_MS_MAX);
    if (call_refuse_bad_params(call))
        return;
    int error = link_spec_check(&spec, &why);

    if (error)
        admin_answer(call, error, why.text);
    else
        device_add(&spec, admin_answer, call);
}

void link_delete(struct call *call)
{
    struct device *device = admin_device(call);

    if (device)
        device_delete(device, admin_answer, call);
}

static json_t *describe_gid(const struct device *device, unsigned int index,
                            const struct net_gid *gid)
{
    const uint16_t *word = gid->address.s6_addr16;
    json_t *groups = json_sprintf("%04x:%04x:%04x:%04x:%04x:%04x:%04x:%04x", ntohs(word[0]),
                                  ntohs(word[1]), ntohs(word[2]), ntohs(word[3]), ntohs(word[4]),
                                  ntohs(word[5]), ntohs(word[6]), ntohs(word[7]));

    return json_pack("{ss si si so ss ss so so}", "device", device->name, "port", 1, "index", index,
                     "gid", groups, "address", net_address_format(&gid->address).text, "type",
                     "RoCEv2", "netdev", json_text(gid->netdev[0] ? gid->netdev : NULL), "vlan",
                     gid->vlan ? json_integer(gid->vlan) : json_null());
}

void gid_list(struct call *call)
{
    if (!admin_check_selection(call))
        return;
    json_t *list = json_array();

    for (struct device *device = NULL; (device = admin_next_device(call, device));) {
        for (unsigned int index = 0; index < NET_PORT_GIDS; index++) {
            const struct net_gid *gid = net_port_gid(device->port, index);

            if (gid)
                list = json_appended(list, describe_gid(device, index, gid));
        }
    }
    call_reply(call, list);
}
