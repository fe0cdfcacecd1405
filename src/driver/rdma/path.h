/* Checks an address as verbs gives it, finds its next hop, and writes it in MANA's forms. */
#pragma once

#include "device/device.h"
#include "mana/rdma_commands.h"
#include "mana/wqe.h"

#include <infiniband/verbs.h>

struct path {
    struct in6_addr source, destination;
    uint8_t next_hop[NET_MAC_SIZE];
    bool own; /* the destination is this device */
    struct ibv_global_route route;
};

/* Finds a GID that carries traffic. -EINVAL past the table; -ENODATA lists the valid ones. Waits.
 */
int gid_find(struct device *device, const char *field, uint32_t index, const struct net_gid **out,
             struct refusal *why);

/* Waits. */
int path_resolve(struct device *device, const struct ibv_ah_attr *address, struct path *out,
                 struct refusal *why);

/* For a connected queue pair. Without a flow label, the two numbers choose the UDP source port. */
struct mana_path path_for_connection(const struct device *device, const struct path *path,
                                     uint32_t qpn, uint32_t peer_qpn);

/* For a datagram. */
struct mana_address_vector path_for_datagram(const struct path *path);
