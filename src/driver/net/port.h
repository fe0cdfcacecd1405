/* The network side of one RDMA port: its link state, MTU, MAC and GID table. */
#pragma once

#include "net/net.h"

/* As many as Linux gives a MANA port. Addresses beyond it are left out, with a warning. */
#define NET_PORT_GIDS 16
#define NET_WHY_SIZE 192

struct net_port;

/* One entry of the GID table. All are RoCEv2. */
struct net_gid {
    struct in6_addr address;
    int ifindex; /* the interface that holds it: the port's own, or a VLAN on that */
    char netdev[IF_NAMESIZE];
    uint16_t vlan; /* 0 when untagged */
};

/* The values are InfiniBand's, as in struct ibv_port_attr's phys_state. */
enum net_physical_state {
    NET_PHYSICAL_POLLING = 2,  /* enabled, without carrier */
    NET_PHYSICAL_DISABLED = 3, /* set down */
    NET_PHYSICAL_LINK_UP = 5,
};

struct net_port_state {
    struct net_link link; /* host-local: ifindex 0, no name, a zero MAC, always running */
    bool active;          /* IBV_PORT_ACTIVE, else IBV_PORT_DOWN */
    enum net_physical_state physical;
    uint32_t path_mtu;    /* the largest of 256 to 4096 bytes that fits the link with headers */
    uint64_t link_downed; /* falls from active since the port was opened */
};

/*
 * Changes, reported from the event loop and never from inside a call of ours. The state and the
 * table already show the change. Only `gone` may close the port.
 */
struct net_port_events {
    /* State, MTU, MAC or name differ from `before`. */
    void (*changed)(void *owner, const struct net_port_state *before);
    void (*gid_added)(void *owner, unsigned index, const struct net_gid *gid);
    void (*gid_removed)(void *owner, unsigned index, const struct net_gid *gid);
    /* The interface was deleted or left the namespace. It is the last event. */
    void (*gone)(void *owner);
};

/*
 * Opens a port on the interface `netdev`, or a host-local one if that is NULL. The table is full
 * on return, and no event reports those first entries.
 *
 * Host-local: 127.0.0.1 at index 0, the namespace's other IPv4 addresses, then its IPv6 ones that
 * are not link-local. On an interface: its IPv4, IPv6 and link-local addresses, then those of each
 * VLAN on it. The same addresses give the same indexes at every start. An entry never moves, and an
 * address that comes back gets its old index if that is still free.
 *
 * Fails with a sentence in `why`: -ENODEV without such an interface, -EADDRINUSE if another port
 * has the interface or one of its addresses. An address that two ports come to share later stays
 * with the one that had it first.
 */
int net_port_open(struct net *net, const char *netdev, const struct net_port_events *events,
                  void *owner, struct net_port **out, char why[NET_WHY_SIZE]);

/* Releases the port. Its resolutions have to be finished or cancelled first. NULL is allowed. */
void net_port_close(struct net_port *port);

/* Returns the present state, which is valid as long as the port. */
const struct net_port_state *net_port_state(const struct net_port *port);

/* Returns the entry at `index`, or NULL if it is empty or `index` is past the table. */
const struct net_gid *net_port_gid(const struct net_port *port, unsigned index);

/* Returns the index of `address`, or -ENOENT. */
int net_port_find_gid(const struct net_port *port, const struct in6_addr *address);

/*
 * Empties the entry at `index`, with no event, because the adapter refused its address. It stays
 * out until the address has left the interface and come back.
 */
void net_port_withdraw_gid(struct net_port *port, unsigned index);

/* Returns "POLLING", "DISABLED" or "LINK_UP", as iproute2's rdma does. */
const char *net_physical_state_name(enum net_physical_state state);
