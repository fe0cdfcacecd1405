/* What the files of this folder share and nobody else needs. */
#pragma once

#include "base/list.h"
#include "net/gid_table.h"

#include <netlink/cache.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

struct net {
    sd_event *loop;
    struct nl_sock *requests;
    struct nl_sock *notices;
    int ipv4_socket; /* only to be asked for the default TTL */
    struct nl_cache_mngr *caches;
    struct nl_cache *links, *addresses, *neighbours;
    sd_event_source *readable;
    sd_event_source *report; /* tells ports and resolutions, away from libnl's callbacks */
    bool ports_stale, neighbours_changed;
    struct list ports;
    struct list resolutions;
};

struct net_port {
    struct list link;
    struct net *net;
    const struct net_port_events *events;
    void *owner;
    struct net_port_state state;
    struct gid_table gids;
    size_t left_out;           /* addresses that found the table full */
    bool running;              /* by the latest notice, which `state` may not show yet */
    unsigned unreported_falls; /* since `state` was brought up to date */
    bool stale, gone;
};

/* Declares `type *item` and points it at each object of a libnl cache. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated
#define cache_each(type, item, cache)                                                              \
    type *item = (type *)nl_cache_get_first(cache);                                                \
    item;                                                                                          \
    item = (type *)nl_cache_get_next((struct nl_object *)item)
// NOLINTEND(bugprone-macro-parentheses)

/* Applies the notices that the kernel has queued. Calls nobody back. */
void net_catch_up(struct net *net);

/* Returns the cached interface, without a reference, or NULL. */
struct rtnl_link *net_cached_link(const struct net *net, int ifindex);

struct net_link net_describe_link(struct rtnl_link *link);

/* Reads an address that can be bound. Returns false for one that is tentative, or not IP. */
bool net_read_address(struct rtnl_addr *entry, struct in6_addr *address);

/* Returns the interface that holds `address`, or 0. */
int net_address_holder(const struct net *net, const struct in6_addr *address);

/* Records a link notice, so that a fall and a rise in one batch are both seen. */
void net_port_note_link(struct net_port *port, const struct net_link *link);

/* Brings the port up to date and reports the changes. The port may be closed on return. */
void net_port_refresh(struct net_port *port);

/* Lists the addresses that belong in the port's table, in order. The caller frees them. */
int net_port_addresses(const struct net_port *port, struct net_gid **out, size_t *count);

/* Hurries the resolutions whose neighbour is now known. */
void net_resolutions_review(struct net *net);

struct net_route {
    bool local;
    int ifindex;
    struct in6_addr next_hop;
    struct in6_addr source;
    uint8_t hop_limit; /* 0 unless the route has one of its own */
};

/* Asks the kernel for a route. `source` may be NULL and `ifindex` 0. Gives 0 or -ENETUNREACH. */
int net_route_lookup(struct net *net, const struct in6_addr *source,
                     const struct in6_addr *destination, int ifindex, struct net_route *route);

/* Returns the hop limit of the kernel's own packets on a route, which is zeroed if there is none.
 */
uint8_t net_route_hop_limit(const struct net *net, const struct net_route *route,
                            const struct in6_addr *destination);
