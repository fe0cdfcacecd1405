/* Chooses the addresses of a port's GID table, and puts them in their fixed order. */
#include "net/private.h"

#include <errno.h>
#include <netlink/route/link/vlan.h>
#include <stdlib.h>
#include <string.h>

enum rank {
    RANK_FIRST, /* 127.0.0.1 on a host-local port */
    RANK_IPV4,
    RANK_IPV4_SECONDARY,
    RANK_IPV6,
    RANK_LINK_LOCAL,
};

struct candidate {
    struct net_gid gid;
    enum rank rank;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    if (a->gid.vlan != b->gid.vlan)
        return a->gid.vlan - b->gid.vlan;
    if (a->rank != b->rank)
        return (int)a->rank - (int)b->rank;
    int order = memcmp(&a->gid.address, &b->gid.address, sizeof(a->gid.address));

    return order ? order : a->gid.ifindex - b->gid.ifindex;
}

static enum rank rank_of(struct rtnl_addr *entry, const struct in6_addr *address)
{
    if (net_address_family(address) == AF_INET)
        return rtnl_addr_get_flags(entry) & IFA_F_SECONDARY ? RANK_IPV4_SECONDARY : RANK_IPV4;
    return IN6_IS_ADDR_LINKLOCAL(address) ? RANK_LINK_LOCAL : RANK_IPV6;
}

static bool is_vlan_on(struct rtnl_link *link, int parent)
{
    int32_t other_namespace;

    return rtnl_link_is_vlan(link) && rtnl_link_get_link(link) == parent &&
           rtnl_link_get_link_netnsid(link, &other_namespace) < 0;
}

static bool read_candidate(const struct net_port *port, struct rtnl_addr *entry,
                           struct candidate *out)
{
    int own = port->state.link.ifindex;

    *out = (struct candidate){.gid.ifindex = rtnl_addr_get_ifindex(entry)};
    if (!net_read_address(entry, &out->gid.address))
        return false;
    out->rank = rank_of(entry, &out->gid.address);
    /* A link-local address means nothing without its link, and a host-local port has none. */
    if (!own && out->rank == RANK_LINK_LOCAL)
        return false;

    struct rtnl_link *link = net_cached_link(port->net, out->gid.ifindex);

    if (!link)
        return false;
    if (own && out->gid.ifindex != own) {
        if (!is_vlan_on(link, own))
            return false;
        out->gid.vlan = rtnl_link_vlan_get_id(link);
    }
    memcpy(out->gid.netdev, net_describe_link(link).name, IF_NAMESIZE);
    return true;
}

/* It is there even while `lo` is down, as in a new namespace: no packet leaves the adapter. */
static struct candidate loopback_candidate(void)
{
    return (struct candidate){
        .gid = {.address = net_address_loopback(AF_INET), .ifindex = 1, .netdev = "lo"},
        .rank = RANK_FIRST,
    };
}

int net_port_addresses(const struct net_port *port, struct net_gid **out, size_t *count)
{
    size_t room = nl_cache_nitems(port->net->addresses) + 1, found = 0;
    struct candidate *candidates = calloc(room, sizeof(*candidates));
    struct net_gid *gids = calloc(room, sizeof(*gids));

    if (!candidates || !gids) {
        free(candidates);
        free(gids);
        return -ENOMEM;
    }
    if (!port->state.link.ifindex)
        candidates[found++] = loopback_candidate();
    for (cache_each(struct rtnl_addr, entry, port->net->addresses))
        found += read_candidate(port, entry, &candidates[found]);
    qsort(candidates, found, sizeof(*candidates), compare_candidates);
    for (size_t i = 0; i < found; i++)
        gids[i] = candidates[i].gid;
    free(candidates);
    *out = gids;
    *count = found;
    return 0;
}
