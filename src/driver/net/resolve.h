/* Finds the route and the next hop's MAC for a destination, without blocking. */
#pragma once

#include "net/port.h"

/* Long enough for the kernel's three neighbour probes, one a second. */
#define NET_RESOLVE_TIMEOUT_MS 4000

struct net_resolution;

struct net_next_hop {
    bool own;                  /* the destination is this port: address it to the device's MAC */
    uint8_t mac[NET_MAC_SIZE]; /* otherwise; zero on a link without neighbours */
    uint8_t hop_limit;         /* the route's */
};

/*
 * Takes the outcome: 0 and the next hop, or NULL and -ENETUNREACH (no route through this port),
 * -EHOSTUNREACH (nobody answered in time), -EAFNOSUPPORT (the two addresses differ in family)
 * or -EADDRNOTAVAIL (no such source). The resolution is already released.
 */
typedef void net_resolved_fn(void *owner, int error, const struct net_next_hop *hop);

/*
 * Starts to resolve `destination` as seen from the GID at `source_index`. Unless this fails
 * (-ENOMEM) or is cancelled, `done` is called once, from the event loop, within `timeout_ms`.
 */
int net_resolve(struct net_port *port, unsigned source_index, const struct in6_addr *destination,
                unsigned timeout_ms, net_resolved_fn *done, void *owner,
                struct net_resolution **out);

/* Gives the same outcome at once, or -EINPROGRESS if the neighbour has yet to be asked. */
int net_resolve_now(struct net_port *port, unsigned source_index,
                    const struct in6_addr *destination, struct net_next_hop *hop);

/* Releases an unfinished resolution without calling back. NULL is allowed. */
void net_resolve_cancel(struct net_resolution *resolution);

/*
 * Finds the source address that the kernel would use for `destination`. `scope` is the interface
 * of a link-local destination, else 0. Returns 0 or -ENETUNREACH.
 */
int net_route_source(struct net *net, const struct in6_addr *destination, int scope,
                     struct in6_addr *source);
