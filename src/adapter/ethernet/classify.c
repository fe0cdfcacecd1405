/* What the adapter finds in a received frame: whether its checksums hold, and its RSS hash. */
#include "ethernet/ethernet.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "engine/link/route.h"

enum {
    PORTS_SIZE = 4
};

struct packet {
    bool ipv6;
    const uint8_t *addresses; /* the source's, then the destination's */
    uint32_t addresses_size;
    uint8_t protocol; /* TCP or UDP, and then whole and with its header; or 0 */
    const uint8_t *payload;
    uint32_t payload_size;
};

static uint32_t get16(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 8 | bytes[1];
}

static void find_payload(struct packet *packet, uint8_t protocol, const uint8_t *payload,
                         uint32_t size)
{
    if ((protocol == IPPROTO_TCP && size >= sizeof(struct tcphdr)) ||
        (protocol == IPPROTO_UDP && size >= sizeof(struct udphdr))) {
        packet->protocol = protocol;
        packet->payload = payload;
        packet->payload_size = size;
    }
}

/* Returns the flag for the header's checksum, or 0 if there is no such header. */
static uint32_t parse_ipv4(const uint8_t *ip, uint32_t size, struct packet *packet)
{
    uint32_t header = size < sizeof(struct iphdr) ? 0 : (ip[0] & 0xfU) * 4;

    if (header < sizeof(struct iphdr) || header > size)
        return 0;
    uint32_t length = get16(ip + offsetof(struct iphdr, tot_len));
    bool fragment = get16(ip + offsetof(struct iphdr, frag_off)) & (IP_MF | IP_OFFMASK);

    packet->addresses = ip + offsetof(struct iphdr, saddr);
    packet->addresses_size = 2 * sizeof(struct in_addr);
    if (!fragment && length >= header && length <= size)
        find_payload(packet, ip[offsetof(struct iphdr, protocol)], ip + header, length - header);
    return ip_sum(0, ip, header) == UINT16_MAX ? MANA_RX_IP_GOOD : MANA_RX_IP_BAD;
}

static void parse_ipv6(const uint8_t *ip, uint32_t size, struct packet *packet)
{
    if (size < sizeof(struct ip6_hdr))
        return;
    uint32_t length = get16(ip + offsetof(struct ip6_hdr, ip6_plen));

    packet->ipv6 = true;
    packet->addresses = ip + offsetof(struct ip6_hdr, ip6_src);
    packet->addresses_size = 2 * sizeof(struct in6_addr);
    if (length <= size - sizeof(struct ip6_hdr))
        find_payload(packet, ip[offsetof(struct ip6_hdr, ip6_nxt)], ip + sizeof(struct ip6_hdr),
                     length);
}

static uint32_t check_payload(const struct packet *packet)
{
    bool tcp = packet->protocol == IPPROTO_TCP;

    if (!packet->protocol || (!tcp && !get16(packet->payload + offsetof(struct udphdr, check))))
        return 0;
    uint32_t sum =
        ip_sum(packet->protocol + packet->payload_size, packet->addresses, packet->addresses_size);

    if (offload_sum(sum, packet->payload, packet->payload_size) == UINT16_MAX)
        return tcp ? MANA_RX_TCP_GOOD : MANA_RX_UDP_GOOD;
    return tcp ? MANA_RX_TCP_BAD : MANA_RX_UDP_BAD;
}

/* Each set bit of the input adds the 32 bits of the key that start at its own position. */
static uint32_t toeplitz(const uint8_t *key, const uint8_t *input, uint32_t size)
{
    uint64_t window = get16(key) << 16 | get16(key + 2);
    uint32_t hash = 0;

    for (uint32_t i = 0; i < size; i++) {
        window = window << 8 | key[i + sizeof(hash)];
        for (int bit = 0; bit < 8; bit++)
            hash ^= input[i] >> bit & 1 ? (uint32_t)(window >> (bit + 1)) : 0;
    }
    return hash;
}

static void hash_packet(const struct packet *packet, const uint8_t *key,
                        struct frame_verdict *verdict)
{
    uint8_t input[2 * sizeof(struct in6_addr) + PORTS_SIZE];
    uint32_t size = packet->addresses_size;
    uint32_t type = packet->ipv6 ? MANA_HASH_IPV6 : MANA_HASH_IPV4;

    memcpy(input, packet->addresses, size);
    if (packet->protocol) {
        memcpy(input + size, packet->payload, PORTS_SIZE);
        size += PORTS_SIZE;
        type <<= packet->protocol == IPPROTO_TCP ? 1 : 2;
    }
    verdict->hash = toeplitz(key, input, size);
    verdict->flags |= MANA_PUT(MANA_RX_HASH_TYPE, type);
}

struct frame_verdict classify_frame(const uint8_t *frame, uint32_t size, const uint8_t *key)
{
    uint32_t ether_type = get16(frame + offsetof(struct ether_header, ether_type));
    struct frame_verdict verdict = {0};
    struct packet packet = {0};

    if (ether_type == ETHERTYPE_IP)
        verdict.flags = parse_ipv4(frame + ETH_HLEN, size - ETH_HLEN, &packet);
    else if (ether_type == ETHERTYPE_IPV6)
        parse_ipv6(frame + ETH_HLEN, size - ETH_HLEN, &packet);
    verdict.flags |= check_payload(&packet);
    if (key && packet.addresses)
        hash_packet(&packet, key, &verdict);
    return verdict;
}
