/* Keeps the adapter's addresses in step with the port's, and raises the port's events. */
#include "device/life.h"

#include "base/log.h"
#include "gdma/command.h"
#include "mana/rdma_commands.h"
#include "service/monitor.h"

#include <infiniband/verbs.h>
#include <string.h>

static void raise_event(struct device *device, enum ibv_event_type type)
{
    if (device->state != DEVICE_RUNNING)
        return;
    list_for_each (observer, device_observers(), struct device_observer, link)
        if (observer->port_event)
            observer->port_event(observer->arg, device, type);
}

bool device_has_carrier(const struct device *device)
{
    return !device->life->adapter_link_down;
}

bool device_port_is_active(const struct device *device)
{
    return device->state == DEVICE_RUNNING && net_port_state(device->port)->active &&
           device_has_carrier(device);
}

enum net_physical_state device_physical_state(const struct device *device)
{
    enum net_physical_state state = net_port_state(device->port)->physical;

    return state == NET_PHYSICAL_LINK_UP && !device_port_is_active(device) ? NET_PHYSICAL_POLLING
                                                                           : state;
}

void device_review_port(struct device *device)
{
    bool active = device_port_is_active(device);
    const char *state = active ? "ACTIVE" : "DOWN";

    if (active == device->life->was_active)
        return;
    device->life->was_active = active;
    device->counters.link_downed += !active;
    monitor_publish("link", device->name, json_pack("{ss}", "state", state), "%s port 1 is %s",
                    device->name, state);
    raise_event(device, active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
}

static void on_changed(void *owner, UNUSED const struct net_port_state *before)
{
    device_review_port(owner);
}

static void on_gid_change(void *owner, UNUSED unsigned int index, UNUSED const struct net_gid *gid)
{
    struct device *device = owner;

    device->life->gids_changed = true;
    device_wake(device);
}

static void on_gone(void *owner)
{
    struct device *device = owner;

    log_warning("%s: its interface has gone", device->name);
    device_delete(device, NULL, NULL);
}

int device_open_port(struct device *device, struct refusal *why)
{
    static const struct net_port_events events = {on_changed, on_gid_change, on_gid_change,
                                                  on_gone};
    const char *netdev = device->spec.netdev;
    char reason[NET_WHY_SIZE];
    struct net_link twin;

    if (device->port)
        return 0;
    if (!netdev && device->spec.type == BUS_VFIO &&
        !net_link_by_mac(devices_net(), device->mac, &twin))
        netdev = twin.name;
    int error = net_port_open(devices_net(), netdev, &events, device, &device->port, reason);

    return error ? refuse(why, error, "%s", reason) : 0;
}

static struct mana_configure_ip_request ip_request(const struct device *device, unsigned int index,
                                                   enum mana_address_operation operation)
{
    const struct in6_addr *address = &device->life->installed[index];
    struct mana_configure_ip_request request = {
        .adapter = device->adapter,
        .operation = operation,
        .family = net_address_family(address) == AF_INET ? MANA_FAMILY_IPV4 : MANA_FAMILY_IPV6,
    };

    mana_copy_reversed(request.gid, address->s6_addr, sizeof(request.gid));
    return request;
}

static void announce_gid(struct device *device, unsigned int index, const char *change)
{
    struct net_address_text address = net_address_format(&device->life->installed[index]);

    if (device->state != DEVICE_RUNNING)
        return;
    monitor_publish(
        "gid", device->name,
        json_pack("{sissss}", "index", index, "address", address.text, "change", change),
        "%s GID %u (%s) was %s", device->name, index, address.text, change);
    raise_event(device, IBV_EVENT_GID_CHANGE);
}

static void uninstall(struct device *device, unsigned int index)
{
    struct mana_configure_ip_request request = ip_request(device, index, MANA_ADDRESS_REMOVE);

    GDMA_DESTROY(&device->gdma, MANA_CMD_CONFIGURE_IP, &request);
    device->life->is_installed[index] = false;
    announce_gid(device, index, "removed");
}

static int install(struct device *device, unsigned int index, struct refusal *why)
{
    struct device_life *life = device->life;
    const struct net_gid *gid = net_port_gid(device->port, index);

    if (!gid || life->is_installed[index])
        return 0;
    life->installed[index] = gid->address;
    struct mana_configure_ip_request request = ip_request(device, index, MANA_ADDRESS_ADD);
    int error = GDMA_SEND(&device->gdma, MANA_CMD_CONFIGURE_IP, &request, why);

    if (error)
        return refuse(why, error, "cannot use %s: %s",
                      net_address_format(&life->installed[index]).text, why->text);
    life->is_installed[index] = true;
    announce_gid(device, index, "added");
    return 0;
}

static bool is_listed(const struct device *device, unsigned int index)
{
    return net_port_find_gid(device->port, &device->life->installed[index]) == (int)index;
}

/* Removals go first, since an address may have moved to another index. */
static void catch_up(struct device *device)
{
    struct refusal why;

    for (unsigned int i = 0; i < NET_PORT_GIDS; i++)
        if (device->life->is_installed[i] && !is_listed(device, i))
            uninstall(device, i);
    for (unsigned int i = 0; i < NET_PORT_GIDS; i++) {
        if (install(device, i, &why) && !device->gdma.broken && is_listed(device, i)) {
            log_warning("%s: %s", device->name, why.text);
            net_port_withdraw_gid(device->port, i);
        }
    }
}

void device_settle_gids(struct device *device)
{
    struct device_life *life = device->life;

    task_lock(&life->gid_lock);
    while (life->gids_open && life->gids_changed) {
        life->gids_changed = false;
        catch_up(device);
    }
    task_unlock(&life->gid_lock);
}

int device_add_addresses(struct device *device, struct refusal *why)
{
    struct mana_configure_mac_request request = {
        .adapter = device->adapter,
        .operation = MANA_ADDRESS_ADD,
    };

    mana_copy_reversed(request.mac, device->mac, sizeof(request.mac));
    int error = GDMA_SEND(&device->gdma, MANA_CMD_CONFIGURE_MAC, &request, why);

    for (unsigned int i = 0; !error && i < NET_PORT_GIDS; i++)
        error = install(device, i, why);
    device->life->gids_open = !error;
    return error;
}

/* The MAC goes with the adapter: Linux never removes it either. */
void device_remove_addresses(struct device *device)
{
    struct device_life *life = device->life;

    task_lock(&life->gid_lock);
    life->gids_open = false;
    for (unsigned int i = 0; i < NET_PORT_GIDS; i++)
        if (life->is_installed[i])
            uninstall(device, i);
    task_unlock(&life->gid_lock);
}
