/* From an ibv_ah_attr to the addresses that the adapter puts on the wire. */
#include "rdma/path.h"

#include "net/resolve.h"
#include "rdma/checks.h"

#include <string.h>

#define ROCE_UDP_PORT 4791
#define IPV4_AT 12 /* in a GID */

struct lookup {
    struct task_event done;
    struct net_next_hop hop;
};

int gid_find(struct device *device, const char *field, uint32_t index, const struct net_gid **out,
             struct refusal *why)
{
    struct refusal valid = {""};

    device_settle_gids(device);
    *out = net_port_gid(device->port, index);
    if (*out)
        return 0;
    for (unsigned int i = 0; i < NET_PORT_GIDS; i++) {
        const struct net_gid *gid = net_port_gid(device->port, i);

        if (gid)
            refusal_set(&valid, "%s%s%u (%s)", valid.text, valid.text[0] ? ", " : "", i,
                        net_address_format(&gid->address).text);
    }
    return refuse(why, index < NET_PORT_GIDS ? -ENODATA : -EINVAL,
                  "%s is %u, and %s has no GID there; the valid ones are: %s", field, index,
                  device->name,
                  valid.text[0] ? valid.text : "none, as its interface has no address");
}

static int check_address(const struct ibv_ah_attr *address, const struct in6_addr *destination,
                         struct refusal *why)
{
    int error = check_port("ah_attr.port_num", address->port_num, why);

    if (error)
        return error;
    if (!address->is_global)
        return refuse(
            why, -EINVAL,
            "ah_attr.is_global is 0, and RoCE has no LIDs: give a GID index, such as -g 0");
    if (net_address_is_any(destination))
        return refuse(why, -EINVAL, "ah_attr.grh.dgid is all zeros, which is nobody's address");
    return 0;
}

static void on_resolved(void *owner, int error, const struct net_next_hop *hop)
{
    struct lookup *lookup = owner;

    if (!error)
        lookup->hop = *hop;
    task_signal(&lookup->done, error);
}

static int refuse_unresolved(const struct device *device, const struct path *path, int error,
                             struct refusal *why)
{
    const char *cause = strerror(-error);

    if (error == -EAFNOSUPPORT) {
        cause = "one is IPv4 and the other IPv6";
        error = -EINVAL;
    } else if (error == -ENETUNREACH) {
        cause = net_port_state(device->port)->link.ifindex
                    ? "its interface has no route there"
                    : "the device is local to this host; give it an interface to reach others";
    } else if (error == -EHOSTUNREACH || error == -ETIMEDOUT) {
        cause = "the next hop did not answer ARP or neighbour discovery";
    }
    return refuse(why, error, "%s cannot reach %s from GID %u (%s): %s", device->name,
                  net_address_format(&path->destination).text, path->route.sgid_index,
                  net_address_format(&path->source).text, cause);
}

/* A group has no next hop: its MAC is made from its address, and its hop limit is the program's. */
static int address_group(const struct device *device, struct path *path, struct refusal *why)
{
    static const uint8_t ipv4_prefix[] = {0x01, 0x00, 0x5e}, ipv6_prefix[] = {0x33, 0x33};
    int family = net_address_family(&path->destination);

    if (family != net_address_family(&path->source))
        return refuse_unresolved(device, path, -EAFNOSUPPORT, why);
    memcpy(path->next_hop, &path->destination.s6_addr[sizeof(path->destination) - NET_MAC_SIZE],
           NET_MAC_SIZE);
    if (family == AF_INET) {
        memcpy(path->next_hop, ipv4_prefix, sizeof(ipv4_prefix));
        path->next_hop[sizeof(ipv4_prefix)] &= 0x7f;
    } else {
        memcpy(path->next_hop, ipv6_prefix, sizeof(ipv6_prefix));
    }
    return 0;
}

int path_resolve(struct device *device, const struct ibv_ah_attr *address, struct path *out,
                 struct refusal *why)
{
    struct net_resolution *resolution;
    struct lookup lookup = {0};
    const struct net_gid *gid;

    *out = (struct path){.route = address->grh};
    out->route.flow_label &= IB_GRH_FLOWLABEL_MASK;
    memcpy(&out->destination, &address->grh.dgid, sizeof(out->destination));
    int error = check_address(address, &out->destination, why);

    if (!error)
        error = gid_find(device, "ah_attr.grh.sgid_index", address->grh.sgid_index, &gid, why);
    if (error)
        return error;
    out->source = gid->address;
    if (net_address_is_multicast(&out->destination))
        return address_group(device, out, why);
    error = net_resolve_now(device->port, address->grh.sgid_index, &out->destination, &lookup.hop);
    if (error == -EINPROGRESS &&
        !(error = net_resolve(device->port, address->grh.sgid_index, &out->destination,
                              NET_RESOLVE_TIMEOUT_MS, on_resolved, &lookup, &resolution)))
        error = task_wait(&lookup.done);
    if (error)
        return refuse_unresolved(device, out, error, why);
    /* As in Linux. Many programs ask for 1, which on InfiniBand covers a whole subnet. */
    out->route.hop_limit = lookup.hop.hop_limit;
    out->own = lookup.hop.own;
    memcpy(out->next_hop, out->own ? device->mac : lookup.hop.mac, sizeof(out->next_hop));
    return 0;
}

static bool is_ipv4(const struct path *path)
{
    return net_address_family(&path->source) == AF_INET;
}

/* The same for both ends, and the same as Linux's, so that both directions take one route. */
static uint32_t flow_label_of_pair(uint32_t qpn, uint32_t peer_qpn)
{
    uint64_t product = (uint64_t)qpn * peer_qpn;

    product ^= product >> 20;
    product ^= product >> 40;
    return product & IB_GRH_FLOWLABEL_MASK;
}

struct mana_path path_for_connection(const struct device *device, const struct path *path,
                                     uint32_t qpn, uint32_t peer_qpn)
{
    uint8_t family = is_ipv4(path) ? MANA_FAMILY_IPV4 : MANA_FAMILY_IPV6;
    uint32_t label = path->route.flow_label;
    struct mana_path mana = {
        .source_family = family,
        .destination_family = family,
        .hop_limit = path->route.hop_limit,
        .dscp = path->route.traffic_class >> 2,
        .source_port =
            ibv_flow_label_to_udp_sport(label ? label : flow_label_of_pair(qpn, peer_qpn)),
        .destination_port = ROCE_UDP_PORT,
        .flow_label = label,
    };

    mana_copy_reversed(mana.source_gid, path->source.s6_addr, sizeof(mana.source_gid));
    mana_copy_reversed(mana.destination_gid, path->destination.s6_addr,
                       sizeof(mana.destination_gid));
    mana_copy_reversed(mana.source_mac, device->mac, NET_MAC_SIZE);
    mana_copy_reversed(mana.destination_mac, path->next_hop, NET_MAC_SIZE);
    return mana;
}

struct mana_address_vector path_for_datagram(const struct path *path)
{
    size_t at = is_ipv4(path) ? IPV4_AT : 0;
    size_t size = sizeof(path->source) - at;
    struct mana_address_vector vector = {
        .source_port = ibv_flow_label_to_udp_sport(path->route.flow_label),
        .flags = MANA_PUT(MANA_AV_HOP_LIMIT, path->route.hop_limit) |
                 MANA_PUT(MANA_AV_DSCP, path->route.traffic_class >> 2) | (at ? 0 : MANA_AV_IPV6),
    };

    memcpy(vector.destination_ip, path->destination.s6_addr, at);
    mana_copy_reversed(vector.destination_ip + at, path->destination.s6_addr + at, size);
    mana_copy_reversed(vector.source_ip + at, path->source.s6_addr + at, size);
    mana_copy_reversed(vector.destination_mac, path->next_hop, NET_MAC_SIZE);
    return vector;
}
