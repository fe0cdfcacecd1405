/* Keeps libnl's caches of links, addresses and neighbours current on the event loop. */
#include "base/log.h"
#include "net/private.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <linux/if.h>

#define NOTICE_BUFFER_BYTES (1 << 20)

/* Bridges and IPv6 also describe interfaces, in partial entries of their own families. */
static bool is_interface(struct rtnl_link *link)
{
    const char *kind = rtnl_link_get_type(link);
    int family = rtnl_link_get_family(link);

    return family == AF_BRIDGE ? kind && !strcmp(kind, "bridge") : family != AF_INET6;
}

struct rtnl_link *net_cached_link(const struct net *net, int ifindex)
{
    for (cache_each(struct rtnl_link, link, net->links))
        if (rtnl_link_get_ifindex(link) == ifindex && is_interface(link))
            return link;
    return NULL;
}

struct net_link net_describe_link(struct rtnl_link *link)
{
    unsigned flags = rtnl_link_get_flags(link);
    struct nl_addr *mac = rtnl_link_get_addr(link);
    const char *name = rtnl_link_get_name(link);
    struct net_link out = {
        .ifindex = rtnl_link_get_ifindex(link),
        .mtu = rtnl_link_get_mtu(link),
        .enabled = flags & IFF_UP,
        .running = (flags & IFF_UP) && (flags & IFF_LOWER_UP),
    };

    snprintf(out.name, sizeof(out.name), "%s", name ? name : "");
    if (mac && nl_addr_get_len(mac) == NET_MAC_SIZE)
        memcpy(out.mac, nl_addr_get_binary_addr(mac), NET_MAC_SIZE);
    return out;
}

bool net_read_address(struct rtnl_addr *entry, struct in6_addr *address)
{
    int family = rtnl_addr_get_family(entry);
    struct nl_addr *local = rtnl_addr_get_local(entry);

    if (!local || (family != AF_INET && family != AF_INET6) ||
        (rtnl_addr_get_flags(entry) & (IFA_F_TENTATIVE | IFA_F_DADFAILED)))
        return false;
    *address = net_address_from_bytes(family, nl_addr_get_binary_addr(local));
    return true;
}

int net_address_holder(const struct net *net, const struct in6_addr *address)
{
    struct in6_addr held;

    for (cache_each(struct rtnl_addr, entry, net->addresses))
        if (net_read_address(entry, &held) && IN6_ARE_ADDR_EQUAL(&held, address))
            return rtnl_addr_get_ifindex(entry);
    return 0;
}

static void on_change(struct nl_cache *cache, struct nl_object *object, int action, void *data)
{
    struct net *net = data;

    if (cache == net->neighbours)
        net->neighbours_changed = true;
    else
        net->ports_stale = true;
    if (cache == net->links && action != NL_ACT_DEL && is_interface((struct rtnl_link *)object)) {
        struct net_link link = net_describe_link((struct rtnl_link *)object);

        list_for_each (port, &net->ports, struct net_port, link)
            net_port_note_link(port, &link);
    }
    sd_event_source_set_enabled(net->report, SD_EVENT_ONESHOT);
}

/* After the socket overflowed, what is still queued is older than a new dump. */
static void read_afresh(struct net *net)
{
    struct nl_cache *caches[] = {net->links, net->addresses, net->neighbours};
    int fd = nl_cache_mngr_get_fd(net->caches);

    while (recv(fd, NULL, 0, MSG_DONTWAIT | MSG_TRUNC) >= 0 || errno == ENOBUFS)
        continue;
    for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
        int error = nl_cache_resync(net->requests, caches[i], on_change, net);

        if (error < 0)
            log_warning("cannot read the network's state: %s", nl_geterror(error));
    }
}

void net_catch_up(struct net *net)
{
    if (nl_cache_mngr_data_ready(net->caches) < 0)
        read_afresh(net);
}

static int on_readable(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
                       void *data)
{
    net_catch_up(data);
    return 0;
}

static struct net_port *next_stale_port(struct net *net)
{
    list_for_each (port, &net->ports, struct net_port, link)
        if (port->stale)
            return port;
    return NULL;
}

static int on_report(sd_event_source *source UNUSED, void *data)
{
    struct net *net = data;
    struct net_port *stale;

    if (net->neighbours_changed)
        net_resolutions_review(net);
    list_for_each (port, &net->ports, struct net_port, link)
        port->stale = net->ports_stale && !port->gone;
    net->ports_stale = net->neighbours_changed = false;

    /* A callback may close ports, so each search starts again. */
    while ((stale = next_stale_port(net))) {
        stale->stale = false;
        net_port_refresh(stale);
    }
    return 0;
}

/* Returns 0 or one of libnl's own error codes. */
static int open_caches(struct net *net)
{
    int error;

    net->requests = nl_socket_alloc();
    net->notices = nl_socket_alloc();
    if (!net->requests || !net->notices)
        return -NLE_NOMEM;
    nl_socket_disable_auto_ack(net->requests);
    error = nl_connect(net->requests, NETLINK_ROUTE);
    if (!error)
        error = nl_cache_mngr_alloc(net->notices, NETLINK_ROUTE, 0, &net->caches);
    if (!error)
        error = nl_socket_set_buffer_size(net->notices, NOTICE_BUFFER_BYTES, 0);
    if (!error)
        error = nl_cache_mngr_add(net->caches, "route/link", on_change, net, &net->links);
    if (!error)
        error = nl_cache_mngr_add(net->caches, "route/addr", on_change, net, &net->addresses);
    if (!error)
        error = nl_cache_mngr_add(net->caches, "route/neigh", on_change, net, &net->neighbours);
    return error;
}

int net_open(sd_event *loop, struct net **out)
{
    struct net *net = calloc(1, sizeof(*net));

    if (!net)
        return -ENOMEM;
    net->loop = loop;
    net->ipv4_socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    list_init(&net->ports);
    list_init(&net->resolutions);

    int error = open_caches(net);

    if (error < 0) {
        log_error("cannot follow the network through netlink: %s", nl_geterror(error));
        error = error == -NLE_NOMEM ? -ENOMEM : -EIO;
    }
    if (error >= 0)
        error = sd_event_add_defer(loop, &net->report, on_report, net);
    if (error >= 0)
        error = sd_event_add_io(loop, &net->readable, nl_cache_mngr_get_fd(net->caches), EPOLLIN,
                                on_readable, net);
    if (error < 0) {
        net_close(net);
        return error;
    }
    *out = net;
    return 0;
}

void net_close(struct net *net)
{
    if (!net)
        return;
    sd_event_source_disable_unref(net->readable);
    sd_event_source_disable_unref(net->report);
    nl_cache_mngr_free(net->caches);
    nl_socket_free(net->notices);
    nl_socket_free(net->requests);
    if (net->ipv4_socket >= 0)
        close(net->ipv4_socket);
    free(net);
}

int net_link_by_name(struct net *net, const char *name, struct net_link *out)
{
    net_catch_up(net);
    for (cache_each(struct rtnl_link, link, net->links)) {
        *out = net_describe_link(link);
        if (is_interface(link) && !strcmp(out->name, name))
            return 0;
    }
    return -ENODEV;
}

int net_link_by_mac(struct net *net, const uint8_t mac[NET_MAC_SIZE], struct net_link *out)
{
    net_catch_up(net);
    for (cache_each(struct rtnl_link, link, net->links)) {
        *out = net_describe_link(link);
        const char *kind = rtnl_link_get_type(link);

        if (is_interface(link) && !rtnl_link_get_master(link) && !(kind && !strcmp(kind, "vlan")) &&
            !memcmp(out->mac, mac, NET_MAC_SIZE))
            return 0;
    }
    return -ENODEV;
}

bool net_is_local(struct net *net, const struct in6_addr *address)
{
    net_catch_up(net);
    return net_address_is_loopback(address) || net_address_holder(net, address);
}
