/* Asks the kernel which way a packet would go. It answers within the call, so nothing waits. */
#include "net/private.h"
#include "net/resolve.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <unistd.h>

static int address_size(int family)
{
    return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static struct nl_msg *build_request(const struct in6_addr *source,
                                    const struct in6_addr *destination, int ifindex)
{
    int family = net_address_family(destination), size = address_size(family);
    struct rtmsg header = {
        .rtm_family = family,
        .rtm_dst_len = size * 8,
        .rtm_src_len = source ? size * 8 : 0,
    };
    struct nl_msg *message = nlmsg_alloc_simple(RTM_GETROUTE, 0);

    if (!message || nlmsg_append(message, &header, sizeof(header), NLMSG_ALIGNTO) < 0 ||
        nla_put(message, RTA_DST, size, net_address_bytes(destination)) < 0 ||
        (source && nla_put(message, RTA_SRC, size, net_address_bytes(source)) < 0) ||
        (ifindex && nla_put_u32(message, RTA_OIF, ifindex) < 0)) {
        nlmsg_free(message);
        return NULL;
    }
    return message;
}

static uint8_t read_hop_limit(const struct nlattr *metrics)
{
    struct nlattr *metric = nla_find(nla_data(metrics), nla_len(metrics), RTAX_HOPLIMIT);

    return metric ? nla_get_u32(metric) : 0;
}

static int read_reply(struct nl_msg *message, void *data)
{
    struct net_route *route = data;
    const struct rtmsg *header = nlmsg_data(nlmsg_hdr(message));
    struct nlattr *attributes[RTA_MAX + 1];

    if (nlmsg_parse(nlmsg_hdr(message), sizeof(*header), attributes, RTA_MAX, NULL) < 0 ||
        !attributes[RTA_OIF] || (header->rtm_type != RTN_UNICAST && header->rtm_type != RTN_LOCAL))
        return NL_SKIP;
    route->local = header->rtm_type == RTN_LOCAL;
    route->ifindex = (int)nla_get_u32(attributes[RTA_OIF]);
    if (attributes[RTA_PREFSRC])
        route->source =
            net_address_from_bytes(header->rtm_family, nla_data(attributes[RTA_PREFSRC]));
    if (attributes[RTA_GATEWAY])
        route->next_hop =
            net_address_from_bytes(header->rtm_family, nla_data(attributes[RTA_GATEWAY]));
    if (attributes[RTA_VIA]) {
        const struct rtvia *via = nla_data(attributes[RTA_VIA]);

        route->next_hop = net_address_from_bytes(via->rtvia_family, via->rtvia_addr);
    }
    if (attributes[RTA_METRICS])
        route->hop_limit = read_hop_limit(attributes[RTA_METRICS]);
    return NL_OK;
}

int net_route_lookup(struct net *net, const struct in6_addr *source,
                     const struct in6_addr *destination, int ifindex, struct net_route *route)
{
    struct nl_msg *request = build_request(source, destination, ifindex);

    if (!request)
        return -ENOMEM;
    *route = (struct net_route){.next_hop = *destination};
    nl_socket_modify_cb(net->requests, NL_CB_VALID, NL_CB_CUSTOM, read_reply, route);
    if (nl_send_auto(net->requests, request) >= 0)
        nl_recvmsgs_default(net->requests);
    nl_socket_modify_cb(net->requests, NL_CB_VALID, NL_CB_DEFAULT, NULL, NULL);
    nlmsg_free(request);
    return route->ifindex ? 0 : -ENETUNREACH;
}

/* A socket tells the default: the namespace's for IPv4, and once connected its link's for IPv6. */
uint8_t net_route_hop_limit(const struct net *net, const struct net_route *route,
                            const struct in6_addr *destination)
{
    if (route->hop_limit)
        return route->hop_limit;
    struct sockaddr_in6 peer = {.sin6_family = AF_INET6, .sin6_addr = *destination};
    int hops = IPDEFTTL;
    socklen_t size = sizeof(hops);

    if (net_address_family(destination) == AF_INET) {
        getsockopt(net->ipv4_socket, IPPROTO_IP, IP_TTL, &hops, &size);
        return hops;
    }
    int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return hops;
    if (!route->local)
        setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &route->ifindex, sizeof(route->ifindex));
    (void)connect(fd, (struct sockaddr *)&peer, sizeof(peer));
    getsockopt(fd, IPPROTO_IPV6, IPV6_UNICAST_HOPS, &hops, &size);
    close(fd);
    return hops;
}

int net_route_source(struct net *net, const struct in6_addr *destination, int scope,
                     struct in6_addr *source)
{
    struct net_route route;
    int error = net_route_lookup(net, NULL, destination, scope, &route);

    if (error < 0)
        return error;
    *source = route.local ? *destination : route.source;
    return net_address_is_any(source) ? -ENETUNREACH : 0;
}
