/* Turns routes into IP headers, and IPv4 addresses into GIDs. */
#include "engine/link/route.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>

static const uint8_t ipv4_prefix[GID_IPV4_AT] = {[10] = 0xff, [11] = 0xff};

bool gid_is_ipv4(const uint8_t gid[16])
{
    return memcmp(gid, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
}

bool gid_is_group(const uint8_t gid[16])
{
    return gid_is_ipv4(gid) ? gid[GID_IPV4_AT] >> 4 == 0xe : gid[0] == 0xff;
}

void gid_from_ipv4(uint8_t gid[16], const void *address)
{
    memcpy(mempcpy(gid, ipv4_prefix, sizeof(ipv4_prefix)), address, sizeof(struct in_addr));
}

uint16_t ip_sum(uint32_t sum, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 2)
        sum += bytes[at] << 8 | bytes[at + 1];
    sum = (sum & 0xffff) + (sum >> 16);
    return sum + (sum >> 16);
}

void route_write_ip_header(const struct route *route, uint16_t size, uint8_t *header)
{
    uint8_t hops = route->hop_limit ? route->hop_limit : IPDEFTTL;

    if (route->ipv6) {
        struct ip6_hdr ip = {0};

        ip.ip6_flow =
            htonl(6U << 28 | (uint32_t)route->traffic_class << 20 | (route->flow_label & 0xfffff));
        ip.ip6_plen = htons(size);
        ip.ip6_nxt = IPPROTO_UDP;
        ip.ip6_hlim = hops;
        memcpy(&ip.ip6_src, route->source_gid, sizeof(ip.ip6_src));
        memcpy(&ip.ip6_dst, route->destination_gid, sizeof(ip.ip6_dst));
        memcpy(header, &ip, sizeof(ip));
        return;
    }
    struct iphdr ip = {
        .version = IPVERSION,
        .ihl = sizeof(ip) / 4,
        .tos = route->traffic_class,
        .tot_len = htons(size + sizeof(ip)),
        .frag_off = htons(IP_DF),
        .ttl = hops,
        .protocol = IPPROTO_UDP,
    };

    memcpy(&ip.saddr, route->source_gid + GID_IPV4_AT, sizeof(ip.saddr));
    memcpy(&ip.daddr, route->destination_gid + GID_IPV4_AT, sizeof(ip.daddr));
    ip.check = htons((uint16_t)~ip_sum(0, memcpy(header, &ip, sizeof(ip)), sizeof(ip)));
    memcpy(header, &ip, sizeof(ip));
}
