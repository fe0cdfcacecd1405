/* Turns a transmit request's offloads into a TAP interface's, which the host's kernel carries out.
 */
#include "ethernet/ethernet.h"

#include <errno.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "base/macros.h"
#include "engine/wire/headers.h"

enum {
    TCP_DATA_OFFSET_BYTE = 12
};

struct frame_layout {
    bool ipv6;
    uint32_t ip_size;   /* without IPv6 extension headers */
    uint32_t transport; /* offset in the frame */
};

static int find_headers(const uint8_t *frame, uint32_t size, const struct mana_transmit_oob *oob,
                        struct frame_layout *headers)
{
    uint32_t family = oob->control & (MANA_TX_IPV4 | MANA_TX_IPV6);
    uint32_t given = MANA_GET(MANA_TX_TRANSPORT_OFFSET, oob->offsets);

    if ((family != MANA_TX_IPV4 && family != MANA_TX_IPV6) ||
        size < ETH_HLEN + sizeof(struct iphdr))
        return -EBADMSG;
    headers->ipv6 = family == MANA_TX_IPV6;
    headers->ip_size = headers->ipv6 ? sizeof(struct ip6_hdr) : (frame[ETH_HLEN] & 0xfu) * 4;
    headers->transport = given ? given : ETH_HLEN + headers->ip_size;
    if (headers->ip_size < sizeof(struct iphdr) ||
        headers->transport < ETH_HLEN + headers->ip_size || headers->transport > size)
        return -EBADMSG;
    return 0;
}

/* A driver leaves the lengths out of a frame to be segmented, and the host's kernel needs them. */
static int prepare_segments(uint8_t *frame, uint32_t size, const struct frame_layout *headers,
                            uint32_t mss, struct virtio_net_hdr *work)
{
    uint8_t *ip = frame + ETH_HLEN;
    uint8_t *tcp = frame + headers->transport;
    uint32_t ip_length = size - ETH_HLEN - (headers->ipv6 ? headers->ip_size : 0);
    uint32_t tcp_size = (uint32_t)(tcp[TCP_DATA_OFFSET_BYTE] >> 4) * 4;
    uint8_t *check = tcp + offsetof(struct tcphdr, check);

    if (ip_length > UINT16_MAX || tcp_size < sizeof(struct tcphdr) ||
        headers->transport + tcp_size > size)
        return -EBADMSG;
    headers_put16(
        ip + (headers->ipv6 ? offsetof(struct ip6_hdr, ip6_plen) : offsetof(struct iphdr, tot_len)),
        ip_length);
    headers_put16(check, ip_sum(size - headers->transport, check, 2));
    work->gso_type = headers->ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;
    work->gso_size = (uint16_t)mss;
    work->hdr_len = (uint16_t)(headers->transport + tcp_size);
    return 0;
}

int offload_prepare(uint8_t *frame, uint32_t size, const struct mana_transmit_oob *oob,
                    uint32_t mss, struct virtio_net_hdr *work)
{
    bool tcp = mss || (oob->control & MANA_TX_TCP_CHECKSUM);
    bool udp = oob->control & MANA_TX_UDP_CHECKSUM;
    bool ip = mss || (oob->control & MANA_TX_IP_CHECKSUM);
    struct frame_layout headers;

    *work = (struct virtio_net_hdr){0};
    if (!tcp && !udp && !ip)
        return 0;
    if (find_headers(frame, size, oob, &headers) < 0)
        return -EBADMSG;
    if (tcp || udp) {
        if (size - headers.transport < (tcp ? sizeof(struct tcphdr) : sizeof(struct udphdr)))
            return -EBADMSG;
        work->flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
        work->csum_start = (uint16_t)headers.transport;
        work->csum_offset = tcp ? offsetof(struct tcphdr, check) : offsetof(struct udphdr, check);
    }
    if (mss && prepare_segments(frame, size, &headers, mss, work) < 0)
        return -EBADMSG;
    if (ip && !headers.ipv6) {
        uint8_t *check = frame + ETH_HLEN + offsetof(struct iphdr, check);

        headers_put16(check, 0);
        headers_put16(check, (uint16_t)~ip_sum(0, frame + ETH_HLEN, headers.ip_size));
    }
    return 0;
}

uint16_t offload_sum(uint32_t sum, const uint8_t *bytes, uint32_t size)
{
    return ip_sum(sum + (size & 1 ? bytes[size - 1] << 8 : 0), bytes, size & ~1U);
}

void offload_finish(uint8_t *frame, uint32_t size, const struct virtio_net_hdr *work)
{
    if (!(work->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM))
        return;
    uint16_t sum = (uint16_t)~offload_sum(0, frame + work->csum_start, size - work->csum_start);

    headers_put16(frame + work->csum_start + work->csum_offset, sum ? sum : UINT16_MAX);
}
