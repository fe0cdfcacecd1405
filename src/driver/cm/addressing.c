/* Turns an identifier's IP addresses into a device and a pair of GIDs. */
#include "base/log.h"
#include "cm/describe.h"
#include "cm/ports.h"
#include "net/resolve.h"

#include <errno.h>
#include <string.h>

#define RESOLVE_TIMEOUT_MAX_MS 60000
#define GROUP_HOP_LIMIT 64

static struct net *network;

void addressing_open(struct net *net)
{
    network = net;
}

uint8_t cm_device_mtu(const struct cm_device *cm_device)
{
    return IBV_MTU_256 + __builtin_ctz(net_port_state(cm_device->device->port)->path_mtu / 256);
}

static bool may_use(const struct id *id, const struct cm_device *cm_device)
{
    return cm_device->device->state == DEVICE_RUNNING &&
           device_is_visible(cm_device->device, client_identity(id->session->client)->netns);
}

/* A host-local device lists the addresses of the others too, and gives way to them. */
static struct cm_device *cm_device_with(const struct id *id, const struct cm_address *address)
{
    struct cm_device *host_local = NULL;

    list_for_each (cm_device, cm_devices(), struct cm_device, link) {
        struct net_port *port = cm_device->device->port;
        int index = net_port_find_gid(port, &address->ip);

        if (index < 0 || !may_use(id, cm_device) ||
            (address->scope && IN6_IS_ADDR_LINKLOCAL(&address->ip) &&
             net_port_gid(port, index)->ifindex != (int)address->scope))
            continue;
        if (net_port_state(port)->link.ifindex)
            return cm_device;
        host_local = host_local ? host_local : cm_device;
    }
    return host_local;
}

static bool names_no_device(const struct in6_addr *address)
{
    return net_address_is_any(address) || net_address_is_loopback(address);
}

int id_bind(struct id *id, const struct cm_address *address, struct refusal *why)
{
    struct cm_device *cm_device = NULL;

    if (id->state != ID_IDLE)
        return id_refuse_state(id, "bind", why);
    if (!names_no_device(&address->ip)) {
        cm_device = cm_device_with(id, address);
        if (!cm_device && !net_is_local(network, &address->ip))
            return refuse(why, -EADDRNOTAVAIL, "%s is not an address of this host",
                          net_address_format(&address->ip).text);
        if (!cm_device)
            return refuse(why, -ENODEV, "no RDMA device has the address %s: see 'rnicctl gid show'",
                          net_address_format(&address->ip).text);
    }
    id->source = *address;

    int error = ports_take(id, why);

    if (error)
        return error;
    id_attach(id, cm_device);
    id->path.local = cm_device ? address->ip : in6addr_any;
    id->state = ID_BOUND;
    return 0;
}

/* Loopback works on any device, through whichever GID it has. */
static struct cm_device *cm_device_for_loopback(const struct id *id, struct in6_addr *gid)
{
    struct cm_address loopback = {
        .ip = net_address_loopback(net_address_family(&id->destination.ip))};
    struct cm_device *exact = cm_device_with(id, &loopback);

    *gid = loopback.ip;
    if (exact)
        return exact;
    list_for_each (cm_device, cm_devices(), struct cm_device, link) {
        for (unsigned index = 0; may_use(id, cm_device) && index < NET_PORT_GIDS; index++) {
            const struct net_gid *entry = net_port_gid(cm_device->device->port, index);

            if (entry) {
                *gid = entry->address;
                return cm_device;
            }
        }
    }
    return NULL;
}

/* Binds an identifier that has no device to the one that reaches its destination. */
static int choose_device(struct id *id)
{
    struct cm_address from = {.scope = id->destination.scope};
    struct cm_device *cm_device;

    if (net_address_is_loopback(&id->destination.ip)) {
        cm_device = cm_device_for_loopback(id, &id->path.local);
        from.ip = net_address_loopback(net_address_family(&id->destination.ip));
    } else {
        from.ip = id->destination.ip;
        if (!net_is_local(network, &from.ip) &&
            (net_address_is_loopback(&id->source.ip) ||
             net_route_source(network, &id->destination.ip, (int)from.scope, &from.ip)))
            return -ENETUNREACH;
        cm_device = cm_device_with(id, &from);
        id->path.local = from.ip;
    }
    if (!cm_device)
        return -ENODEV;
    if (net_address_is_any(&id->source.ip)) {
        id->source.ip = from.ip;
        id->source.scope = from.scope;
    }
    id_attach(id, cm_device);
    return 0;
}

static void explain_unresolved(const struct id *id, int error)
{
    bool host_local = id->cm_device && !net_port_state(id->cm_device->device->port)->link.ifindex;
    const char *cause = strerror(-error);
    struct refusal message;

    if (host_local)
        cause = "the device is local to this host; 'rnicctl run --netdev IF' puts it on the wire";
    else if (error == -ENODEV)
        cause = "no RDMA device is on the interface that the route takes";
    refusal_set(&message, "rdma_resolve_addr failed (%s): cannot reach %s: %s",
                strerrorname_np(-error), net_address_format(&id->destination.ip).text, cause);
    log_info("%s: %s", client_identity(id->session->client)->command, message.text);
    id_explain(id, "RDMA_CM_EVENT_ADDR_ERROR", message.text);
}

static void on_resolved(void *owner, int error, const struct net_next_hop *hop)
{
    struct id *id = owner;

    id->resolution = NULL;
    id->state = error ? ID_BOUND : ID_ADDRESS_RESOLVED;
    if (error)
        explain_unresolved(id, error);
    else
        id->path.hop_limit = hop->hop_limit;
    event_post(id, error ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED, error,
               json_object());
}

static int start_resolution(struct id *id, uint32_t timeout_ms)
{
    int error = id->cm_device ? 0 : choose_device(id);

    if (error)
        return error;
    struct net_port *port = id->cm_device->device->port;
    int index = net_port_find_gid(port, &id->path.local);

    if (index < 0)
        return -EADDRNOTAVAIL;
    id->path.remote =
        net_address_is_loopback(&id->destination.ip) ? id->path.local : id->destination.ip;
    if (net_address_is_multicast(&id->path.remote)) {
        on_resolved(id, 0, &(struct net_next_hop){.hop_limit = GROUP_HOP_LIMIT});
        return 0;
    }
    timeout_ms = timeout_ms ? MIN(timeout_ms, RESOLVE_TIMEOUT_MAX_MS) : NET_RESOLVE_TIMEOUT_MS;
    return net_resolve(port, index, &id->path.remote, timeout_ms, on_resolved, id, &id->resolution);
}

int id_resolve_address(struct id *id, const struct cm_address *source,
                       const struct cm_address *destination, uint32_t timeout_ms,
                       struct refusal *why)
{
    int family = net_address_family(&destination->ip);
    struct cm_address any = {.ip = net_address_from_bytes(family, &in6addr_any)};
    int error = id->state == ID_IDLE ? id_bind(id, source ? source : &any, why) : 0;

    if (error)
        return error;
    if (id->state != ID_BOUND)
        return id_refuse_state(id, "resolve an address", why);
    if (events_await_reading(id))
        return refuse(why, -EBUSY, "the event of the last attempt has not been read");
    if (net_address_family(&id->source.ip) != family && !net_address_is_any(&id->source.ip))
        return refuse(why, -EINVAL, "%s and %s are of different families",
                      net_address_format(&id->source.ip).text,
                      net_address_format(&destination->ip).text);
    id->destination = *destination;
    if (net_address_is_any(&destination->ip))
        id->destination.ip = id->cm_device ? id->source.ip : net_address_loopback(family);
    id->state = ID_RESOLVING;
    error = start_resolution(id, timeout_ms);
    if (error)
        on_resolved(id, error, NULL);
    return 0;
}

/* RoCE has no subnet administrator to ask: the path is all the port's own. */
int id_resolve_route(struct id *id, struct refusal *why)
{
    if (id->state != ID_ADDRESS_RESOLVED)
        return id_refuse_state(id, "resolve a route", why);
    id->path.mtu = cm_device_mtu(id->cm_device);
    id->state = ID_ROUTE_RESOLVED;
    event_post(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0, json_object());
    return 0;
}

int id_join(struct id *id, const struct in6_addr *group, uint32_t membership, struct refusal *why)
{
    struct cm_path path = id->path;

    if (!id->cm_device || (id->state != ID_BOUND && id->state != ID_ADDRESS_RESOLVED))
        return id_refuse_state(id, id->cm_device ? "join a group" : "join a group without a device",
                               why);
    if (!id->cm_device->device->capabilities.extended)
        return refuse(why, -EOPNOTSUPP,
                      "%s has no multicast: that is an extension of the software adapter",
                      id->cm_device->device->name);
    if (!id_is_datagram(id))
        return refuse(why, -EINVAL, "only an identifier for datagrams can join a group");
    if (!net_address_is_multicast(group) ||
        net_address_family(group) != net_address_family(&path.local))
        return refuse(why, -EINVAL, "%s is not a multicast address of the family of %s",
                      net_address_format(group).text, net_address_format(&path.local).text);
    path.remote = *group;
    path.hop_limit = GROUP_HOP_LIMIT;
    return event_post_asked(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0,
                            describe_group(id, &path, membership), why);
}
