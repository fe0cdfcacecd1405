/* Makes a port's state and GID table follow its interface. */
#include "base/log.h"
#include "net/private.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_PATH_MTU 256
#define LARGEST_PATH_MTU 4096
/* What Linux sets aside too, so that both ends of a link agree: IPv6, UDP, BTH, XRCETH, AtomicETH,
 * ICRC. */
#define ROCE_HEADER_BYTES (40 + 8 + 12 + 4 + 28 + 4)

static const struct net_link host_local_link = {.mtu = 65536, .enabled = true, .running = true};

static void set_link(struct net_port_state *state, const struct net_link *link)
{
    state->link = *link;
    state->active = link->running;
    if (link->running)
        state->physical = NET_PHYSICAL_LINK_UP;
    else
        state->physical = link->enabled ? NET_PHYSICAL_POLLING : NET_PHYSICAL_DISABLED;
    state->path_mtu = LARGEST_PATH_MTU;
    while (state->path_mtu > SMALLEST_PATH_MTU && state->path_mtu + ROCE_HEADER_BYTES > link->mtu)
        state->path_mtu /= 2;
}

static bool same_link(const struct net_link *a, const struct net_link *b)
{
    return a->mtu == b->mtu && a->enabled == b->enabled && a->running == b->running &&
           !memcmp(a->mac, b->mac, NET_MAC_SIZE) && !strcmp(a->name, b->name);
}

static void report_link(struct net_port *port, const struct net_link *link)
{
    struct net_port_state before = port->state;

    if (same_link(&before.link, link))
        return;
    set_link(&port->state, link);
    port->state.link_downed += before.active && !port->state.active;
    port->events->changed(port->owner, &before);
}

/* Plays the falls that came and went between two turns of the loop. */
static void report_falls(struct net_port *port, const struct net_link *now)
{
    struct net_link link = *now;
    unsigned falls = port->unreported_falls;

    port->unreported_falls = 0;
    while (falls--) {
        link.enabled = link.running = true;
        if (!port->state.active)
            report_link(port, &link);
        link.enabled = now->enabled;
        link.running = false;
        report_link(port, &link);
    }
}

void net_port_note_link(struct net_port *port, const struct net_link *link)
{
    if (link->ifindex != port->state.link.ifindex)
        return;
    port->unreported_falls += port->running && !link->running;
    port->running = link->running;
}

/* Returns the other port on the wire that lists this address, or NULL. */
static const struct net_port *rival_for(const struct net_port *port, const struct net_gid *gid)
{
    if (!port->state.link.ifindex)
        return NULL;
    list_for_each (other, &port->net->ports, struct net_port, link) {
        int index = gid_table_find(&other->gids, &gid->address);

        if (other == port || other->gone || !other->state.link.ifindex || index < 0)
            continue;
        if (!IN6_IS_ADDR_LINKLOCAL(&gid->address) ||
            other->gids.slots[index].gid.ifindex == gid->ifindex)
            return other;
    }
    return NULL;
}

static void fill_table(struct net_port *port, const struct net_gid *gids, size_t count,
                       const struct net_port_events *events)
{
    size_t left_out = gid_table_update(&port->gids, gids, count, events, port->owner);

    if (left_out > port->left_out)
        log_warning("%s has %zu more addresses than the %d that a GID table holds",
                    port->state.link.ifindex ? port->state.link.name : "this host", left_out,
                    NET_PORT_GIDS);
    port->left_out = left_out;
}

static void report_addresses(struct net_port *port)
{
    struct net_gid *gids;
    size_t count, kept = 0;

    if (net_port_addresses(port, &gids, &count) < 0) {
        log_warning("out of memory: a GID table is out of date until the next change");
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (!rival_for(port, &gids[i]))
            gids[kept++] = gids[i];
    fill_table(port, gids, kept, port->events);
    free(gids);
}

void net_port_refresh(struct net_port *port)
{
    if (port->state.link.ifindex) {
        struct rtnl_link *cached = net_cached_link(port->net, port->state.link.ifindex);

        if (!cached) {
            port->gone = true;
            port->events->gone(port->owner);
            return;
        }
        struct net_link link = net_describe_link(cached);

        report_falls(port, &link);
        report_link(port, &link);
    }
    report_addresses(port);
}

static int find_free_link(struct net *net, const char *netdev, struct net_link *link, char *why)
{
    if (net_link_by_name(net, netdev, link) < 0) {
        snprintf(why, NET_WHY_SIZE, "there is no network interface '%s'; 'ip link' lists them",
                 netdev);
        return -ENODEV;
    }
    list_for_each (other, &net->ports, struct net_port, link) {
        if (!other->gone && other->state.link.ifindex == link->ifindex) {
            snprintf(why, NET_WHY_SIZE, "interface %s already has an RDMA device", netdev);
            return -EADDRINUSE;
        }
    }
    return 0;
}

static int take_first_addresses(struct net_port *port, char *why)
{
    struct net_gid *gids;
    size_t count;
    int error = net_port_addresses(port, &gids, &count);

    if (error < 0)
        return error;
    for (size_t i = 0; i < count && !error; i++) {
        const struct net_port *rival = rival_for(port, &gids[i]);

        if (rival) {
            snprintf(why, NET_WHY_SIZE, "address %s of %s already belongs to the RDMA device on %s",
                     net_address_format(&gids[i].address).text, gids[i].netdev,
                     rival->state.link.name);
            error = -EADDRINUSE;
        }
    }
    if (!error)
        fill_table(port, gids, count, NULL);
    free(gids);
    return error;
}

int net_port_open(struct net *net, const char *netdev, const struct net_port_events *events,
                  void *owner, struct net_port **out, char why[NET_WHY_SIZE])
{
    struct net_link link = host_local_link;

    net_catch_up(net);
    int error = netdev ? find_free_link(net, netdev, &link, why) : 0;

    if (error < 0)
        return error;
    struct net_port *port = calloc(1, sizeof(*port));

    snprintf(why, NET_WHY_SIZE, "out of memory");
    if (!port)
        return -ENOMEM;
    *port =
        (struct net_port){.net = net, .events = events, .owner = owner, .running = link.running};
    set_link(&port->state, &link);
    error = take_first_addresses(port, why);
    if (error < 0) {
        free(port);
        return error;
    }
    list_append(&net->ports, &port->link);
    *out = port;
    return 0;
}

void net_port_close(struct net_port *port)
{
    if (!port)
        return;
    /* Another port may be waiting for one of its addresses. */
    port->net->ports_stale = true;
    sd_event_source_set_enabled(port->net->report, SD_EVENT_ONESHOT);
    list_remove(&port->link);
    free(port);
}

const struct net_port_state *net_port_state(const struct net_port *port)
{
    return &port->state;
}

const struct net_gid *net_port_gid(const struct net_port *port, unsigned index)
{
    if (index >= NET_PORT_GIDS || port->gids.slots[index].state != GID_SLOT_LISTED)
        return NULL;
    return &port->gids.slots[index].gid;
}

int net_port_find_gid(const struct net_port *port, const struct in6_addr *address)
{
    return gid_table_find(&port->gids, address);
}

void net_port_withdraw_gid(struct net_port *port, unsigned index)
{
    if (net_port_gid(port, index))
        port->gids.slots[index].state = GID_SLOT_WITHDRAWN;
}

const char *net_physical_state_name(enum net_physical_state state)
{
    if (state == NET_PHYSICAL_LINK_UP)
        return "LINK_UP";
    return state == NET_PHYSICAL_POLLING ? "POLLING" : "DISABLED";
}
