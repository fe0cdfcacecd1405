/* Builds and reads the Ethernet, IP and UDP headers of RoCEv2 packets. */
#include "engine/wire/headers.h"

#include <errno.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <string.h>

#include "engine/wire/codec.h"

#define AT(type, member) offsetof(struct type, member)

enum {
    FLOW_LABEL_BITS = 20,
    IPV4_WITHOUT_OPTIONS = 0x45,
};

static uint16_t get16(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

static bool is_ipv6(const struct headers *headers)
{
    return get16(headers->ethernet + AT(ether_header, ether_type)) == ETHERTYPE_IPV6;
}

static size_t ip_size(const struct headers *headers)
{
    return is_ipv6(headers) ? sizeof(struct ip6_hdr) : sizeof(struct iphdr);
}

size_t headers_size(const struct headers *headers)
{
    return HEADERS_ETHERNET + ip_size(headers) + sizeof(struct udphdr);
}

void headers_build(struct headers *headers, const struct route *path)
{

    struct udphdr udp = {.source = htons(path->source_port), .dest = htons(ROCE_UDP_PORT)};

    memcpy(headers->ethernet, path->destination_mac, ETH_ALEN);
    memcpy(headers->ethernet + ETH_ALEN, path->source_mac, ETH_ALEN);
    headers_put16(headers->ethernet + AT(ether_header, ether_type),
                  path->ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
    route_write_ip_header(path, 0, headers->ip);
    memcpy(headers->ip + ip_size(headers), &udp, sizeof(udp));
}

void headers_fit(struct headers *headers, size_t size, uint16_t id)
{
    size += sizeof(struct udphdr);
    headers_put16(headers->ip + ip_size(headers) + AT(udphdr, len), size);
    if (is_ipv6(headers)) {
        headers_put16(headers->ip + AT(ip6_hdr, ip6_plen), size);
    } else {
        headers_put16(headers->ip + AT(iphdr, tot_len), size + sizeof(struct iphdr));
        headers_put16(headers->ip + AT(iphdr, id), id);
    }
}

void headers_finish(struct headers *headers)
{
    if (is_ipv6(headers))
        return;
    headers_put16(headers->ip + AT(iphdr, check), 0);
    headers_put16(headers->ip + AT(iphdr, check), ~ip_sum(0, headers->ip, sizeof(struct iphdr)));
}

/* Each returns the length of UDP's header and payload, or as headers_parse(). */
static int parse_ipv4(const uint8_t *bytes, struct route *path)
{
    struct iphdr ip;

    memcpy(&ip, bytes, sizeof(ip));
    if (bytes[0] != IPV4_WITHOUT_OPTIONS || ip.protocol != IPPROTO_UDP ||
        ntohs(ip.frag_off) & (IP_MF | IP_OFFMASK))
        return -ENOMSG;
    gid_from_ipv4(path->source_gid, &ip.saddr);
    gid_from_ipv4(path->destination_gid, &ip.daddr);
    path->hop_limit = ip.ttl;
    path->traffic_class = ip.tos;
    if (ip_sum(0, bytes, sizeof(ip)) != UINT16_MAX || ntohs(ip.tot_len) < sizeof(ip))
        return -EBADMSG;
    return ntohs(ip.tot_len) - (int)sizeof(ip);
}

static int parse_ipv6(const uint8_t *bytes, struct route *path)
{
    struct ip6_hdr ip;

    memcpy(&ip, bytes, sizeof(ip));
    if (bytes[0] >> 4 != 6 || ip.ip6_nxt != IPPROTO_UDP)
        return -ENOMSG;
    memcpy(path->source_gid, &ip.ip6_src, sizeof(ip.ip6_src));
    memcpy(path->destination_gid, &ip.ip6_dst, sizeof(ip.ip6_dst));
    path->hop_limit = ip.ip6_hlim;
    path->traffic_class = ntohl(ip.ip6_flow) >> FLOW_LABEL_BITS;
    path->flow_label = ntohl(ip.ip6_flow) % (1U << FLOW_LABEL_BITS);
    /* Such a header could pass for one from an IPv4 peer. */
    if (gid_is_ipv4(path->source_gid) || gid_is_ipv4(path->destination_gid))
        return -EBADMSG;
    return ntohs(ip.ip6_plen);
}

int headers_parse(struct headers *headers, struct route *path, const uint8_t *frame, size_t size,
                  const uint8_t **packet)
{
    if (size < HEADERS_ETHERNET)
        return -ENOMSG;
    memcpy(headers->ethernet, frame, HEADERS_ETHERNET);
    size_t used = headers_size(headers);
    if ((!is_ipv6(headers) && get16(frame + AT(ether_header, ether_type)) != ETHERTYPE_IP) ||
        size < used)
        return -ENOMSG;
    memcpy(headers->ip, frame + HEADERS_ETHERNET, used - HEADERS_ETHERNET);

    const uint8_t *udp = headers->ip + ip_size(headers);
    if (get16(udp + AT(udphdr, dest)) != ROCE_UDP_PORT)
        return -ENOMSG;
    *path =
        (struct route){.ipv6 = is_ipv6(headers), .source_port = get16(udp + AT(udphdr, source))};
    memcpy(path->destination_mac, frame, ETH_ALEN);
    memcpy(path->source_mac, frame + ETH_ALEN, ETH_ALEN);

    int length = path->ipv6 ? parse_ipv6(headers->ip, path) : parse_ipv4(headers->ip, path);
    if (length < 0)
        return length;
    int payload = length - (int)sizeof(struct udphdr);
    if (length != get16(udp + AT(udphdr, len)) || payload < 0 || (size_t)payload > size - used)
        return -EBADMSG;
    *packet = frame + used;
    return payload;
}
