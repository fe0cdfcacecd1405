/* Finds a next hop in the kernel's neighbour table, and prods the kernel until it is there. */
#include "net/resolve.h"

#include "base/clock.h"
#include "net/private.h"

#include <errno.h>
#include <netlink/route/neighbour.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROBE_INTERVAL_US 1000000
#define DISCARD_PORT 9
#define USABLE_STATES                                                                              \
    (NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_PROBE | NUD_STALE | NUD_DELAY)

struct net_resolution {
    struct list link; /* on net->resolutions while it waits for a neighbour */
    struct net_port *port;
    unsigned source_index;
    struct in6_addr destination;
    struct net_route route;
    uint64_t started_us; /* a timer set to it runs at once, and in the order of asking */
    uint64_t deadline_us;
    sd_event_source *timer;
    net_resolved_fn *done;
    void *owner;
};

static bool find_neighbour(const struct net *net, const struct net_route *route,
                           uint8_t mac[NET_MAC_SIZE])
{
    int family = net_address_family(&route->next_hop);

    for (cache_each(struct rtnl_neigh, entry, net->neighbours)) {
        struct nl_addr *ip = rtnl_neigh_get_dst(entry), *found = rtnl_neigh_get_lladdr(entry);

        if (rtnl_neigh_get_ifindex(entry) != route->ifindex || !ip || !found ||
            rtnl_neigh_get_family(entry) != family || nl_addr_get_len(found) != NET_MAC_SIZE ||
            !(rtnl_neigh_get_state(entry) & USABLE_STATES))
            continue;
        struct in6_addr address = net_address_from_bytes(family, nl_addr_get_binary_addr(ip));

        if (IN6_ARE_ADDR_EQUAL(&address, &route->next_hop)) {
            memcpy(mac, nl_addr_get_binary_addr(found), NET_MAC_SIZE);
            return true;
        }
    }
    return false;
}

/*
 * Asking for a neighbour through netlink takes CAP_NET_ADMIN. An empty datagram to the next hop's
 * discard port takes nothing, and makes the kernel ask. Returns -EINPROGRESS, or why it cannot.
 */
static int probe(const struct net_route *route)
{
    int family = net_address_family(&route->next_hop);
    int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    uint32_t ifindex = htonl(route->ifindex);
    struct sockaddr_in ipv4 = {
        .sin_family = AF_INET,
        .sin_port = htons(DISCARD_PORT),
        .sin_addr.s_addr = route->next_hop.s6_addr32[3],
    };
    struct sockaddr_in6 ipv6 = {
        .sin6_family = AF_INET6,
        .sin6_port = htons(DISCARD_PORT),
        .sin6_addr = route->next_hop,
        .sin6_scope_id = route->ifindex,
    };

    if (fd < 0)
        return -errno;
    if (family == AF_INET) {
        setsockopt(fd, IPPROTO_IP, IP_UNICAST_IF, &ifindex, sizeof(ifindex));
        sendto(fd, "", 0, 0, (struct sockaddr *)&ipv4, sizeof(ipv4));
    } else {
        setsockopt(fd, IPPROTO_IPV6, IPV6_UNICAST_IF, &ifindex, sizeof(ifindex));
        sendto(fd, "", 0, 0, (struct sockaddr *)&ipv6, sizeof(ipv6));
    }
    close(fd);
    return -EINPROGRESS;
}

/* The kernel takes any address for a neighbour once told the interface, so ask without it first. */
static int find_route(struct net_resolution *resolution, const struct net_gid *source)
{
    struct net *net = resolution->port->net;
    const struct in6_addr *destination = &resolution->destination;
    struct net_route *route = &resolution->route;

    if (!IN6_IS_ADDR_LINKLOCAL(destination)) {
        int error = net_route_lookup(net, &source->address, destination, 0, route);

        if (error < 0 || route->local || route->ifindex == source->ifindex)
            return error;
    }
    return net_route_lookup(net, &source->address, destination, source->ifindex, route);
}

/* Returns 0, a negative errno, or -EINPROGRESS while the neighbour is unknown. */
static int find_next_hop(struct net_resolution *resolution, struct net_next_hop *hop)
{
    struct net_port *port = resolution->port;
    const struct net_gid *source = net_port_gid(port, resolution->source_index);
    const struct in6_addr *destination = &resolution->destination;

    if (!source)
        return -EADDRNOTAVAIL;
    if (net_address_family(&source->address) != net_address_family(destination))
        return -EAFNOSUPPORT;
    hop->own = net_port_find_gid(port, destination) >= 0;
    if (hop->own) {
        (void)find_route(resolution,
                         source); /* for its hop limit: there is none while lo is down */
        return 0;
    }
    if (!port->state.link.ifindex || net_address_is_any(destination))
        return -ENETUNREACH;

    int error = find_route(resolution, source);

    if (error < 0)
        return error;
    net_catch_up(port->net);
    const struct net_route *route = &resolution->route;
    struct rtnl_link *link = net_cached_link(
        port->net, route->local ? net_address_holder(port->net, destination) : route->ifindex);

    if (!link)
        return -ENETUNREACH;
    if (route->local) {
        memcpy(hop->mac, net_describe_link(link).mac, NET_MAC_SIZE);
        return 0;
    }
    if (find_neighbour(port->net, route, hop->mac) || (rtnl_link_get_flags(link) & IFF_NOARP))
        return 0;
    return -EINPROGRESS;
}

static int look_up(struct net_resolution *resolution, struct net_next_hop *hop)
{
    int error = find_next_hop(resolution, hop);

    if (!error)
        hop->hop_limit = net_route_hop_limit(resolution->port->net, &resolution->route,
                                             &resolution->destination);
    return error;
}

int net_resolve_now(struct net_port *port, unsigned source_index,
                    const struct in6_addr *destination, struct net_next_hop *hop)
{
    struct net_resolution resolution = {
        .port = port, .source_index = source_index, .destination = *destination};

    *hop = (struct net_next_hop){0};
    return look_up(&resolution, hop);
}

static void run_at(struct net_resolution *resolution, uint64_t time_us)
{
    sd_event_source_set_time(resolution->timer, time_us);
    sd_event_source_set_enabled(resolution->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *timer UNUSED, uint64_t due UNUSED, void *data)
{
    struct net_resolution *resolution = data;
    struct net_next_hop hop = {0};
    int error = look_up(resolution, &hop);
    uint64_t now_us = clock_now_ns() / NS_PER_US;

    if (error == -EINPROGRESS && now_us < resolution->deadline_us &&
        (error = probe(&resolution->route)) == -EINPROGRESS) {
        if (list_is_empty(&resolution->link))
            list_append(&resolution->port->net->resolutions, &resolution->link);

        run_at(resolution, MIN(now_us + PROBE_INTERVAL_US, resolution->deadline_us));
        return 0;
    }
    net_resolved_fn *done = resolution->done;
    void *owner = resolution->owner;

    net_resolve_cancel(resolution);
    done(owner, error == -EINPROGRESS ? -EHOSTUNREACH : error, error ? NULL : &hop);
    return 0;
}

void net_resolutions_review(struct net *net)
{
    uint8_t mac[NET_MAC_SIZE];

    list_for_each (resolution, &net->resolutions, struct net_resolution, link)
        if (find_neighbour(net, &resolution->route, mac))
            run_at(resolution, resolution->started_us);
}

int net_resolve(struct net_port *port, unsigned source_index, const struct in6_addr *destination,
                unsigned timeout_ms, net_resolved_fn *done, void *owner,
                struct net_resolution **out)
{
    struct net_resolution *resolution = malloc(sizeof(*resolution));
    uint64_t now_us = clock_now_ns() / NS_PER_US;

    if (!resolution)
        return -ENOMEM;
    *resolution = (struct net_resolution){
        .port = port,
        .source_index = source_index,
        .destination = *destination,
        .started_us = now_us,
        .deadline_us = now_us + timeout_ms * (NS_PER_MS / NS_PER_US),
        .done = done,
        .owner = owner,
    };
    list_init(&resolution->link);

    int error = sd_event_add_time(port->net->loop, &resolution->timer, CLOCK_MONOTONIC, now_us, 1,
                                  on_timer, resolution);

    if (error < 0) {
        free(resolution);
        return error;
    }
    *out = resolution;
    return 0;
}

void net_resolve_cancel(struct net_resolution *resolution)
{
    if (!resolution)
        return;
    list_remove(&resolution->link);
    sd_event_source_disable_unref(resolution->timer);
    free(resolution);
}
