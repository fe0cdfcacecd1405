/* The links, addresses and neighbours of the daemon's network namespace, kept current by libnl. */
#pragma once

#include "net/address.h"

#include <net/if.h>
#include <stdint.h>
#include <systemd/sd-event.h>

struct net;

/* A network interface at one moment. */
struct net_link {
    int ifindex;
    char name[IF_NAMESIZE];
    uint8_t mac[NET_MAC_SIZE];
    uint32_t mtu; /* bytes of IP packet */
    bool enabled; /* set up by the administrator */
    bool running; /* enabled, and has carrier */
};

/* Reads the namespace's state and follows it on `loop`. One serves the whole daemon. */
int net_open(sd_event *loop, struct net **out);

/* Releases it. Every port has to be closed first. NULL is allowed. */
void net_close(struct net *net);

/* Finds an interface by name, also one made an instant ago. Returns 0 or -ENODEV. */
int net_link_by_name(struct net *net, const char *name, struct net_link *out);

/*
 * Finds the interface that has `mac` and is neither a VLAN nor enslaved: on Azure, the synthetic
 * twin of a function. Returns 0 or -ENODEV.
 */
int net_link_by_mac(struct net *net, const uint8_t mac[NET_MAC_SIZE], struct net_link *out);

/* Tells whether `address` is one of this namespace's own. */
bool net_is_local(struct net *net, const struct in6_addr *address);
