/* Reads datagrams in batches, and cuts those that the kernel has joined back into packets. */
#include "engine/wire/reader.h"

#include <errno.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "engine/transport/work.h"

enum {
    /* Joined datagrams are large, and a batch of them should stay in cache until it is placed. */
    JOINED_DATAGRAMS = 4,
};

static bool count(struct udp_reader *reader, enum ext_port_counter counter)
{
    reader->counters->extended[counter]++;
    return false;
}

/* Returns whether the packet is to be delivered. */
static bool judge(struct udp_reader *reader, const struct route *route, struct headers *headers,
                  bool from_socket, struct iovec bytes, struct roce_packet *packet)
{
    int error = roce_packet_parse(packet, bytes.iov_base, bytes.iov_len);
    bool lacks_id = from_socket && !route->ipv6;
    bool intact = error != -EBADMSG &&
                  (lacks_id ? roce_icrc_recover_id(headers->ip, bytes.iov_base, bytes.iov_len)
                            : roce_icrc_check(headers->ip, bytes.iov_base, bytes.iov_len));

    if (from_socket && reader->inspect &&
        !reader->inspect(reader, headers, bytes.iov_base, bytes.iov_len))
        return false;
    reader->counters->mana[MANA_COUNTER_RX_PACKETS]++;
    if (unlikely(!intact))
        return count(reader, error == -EBADMSG ? EXT_PORT_MALFORMED : EXT_PORT_ICRC_ERRORS);
    if (unlikely(error))
        return count(reader, EXT_PORT_PKEY_VIOLATIONS);
    packet->ecn = route->traffic_class & ROCE_ECN_MASK;
    packet->identification = lacks_id ? roce_icrc_class_of_id(headers->ip) : ROCE_ID_SEEN;
    return packet->service == ROCE_RC || packet->service == ROCE_UC ||
           packet->service == ROCE_XRC ||
           (packet->service == ROCE_UD && packet->operation == ROCE_SEND) ||
           count(reader, EXT_PORT_UNEXPECTED);
}

void udp_reader_take(struct udp_reader *reader, const struct route *route, struct headers *headers,
                     uint8_t *bytes, size_t size)
{
    struct roce_packet packet;

    if (judge(reader, route, headers, false, (struct iovec){bytes, size}, &packet))
        reader->deliver(reader, route, &packet);
}

/* Adds the next packet of its message to a segment, or returns false if it is not that. */
static bool extend(struct roce_packet *segment, const struct roce_packet *packet)
{
    uint32_t mtu = segment->length > segment->mtu ? segment->mtu : segment->length;

    if ((segment->flags & ROCE_LAST) || (packet->flags & ROCE_FIRST) ||
        packet->qpn != segment->qpn || packet->service != segment->service ||
        packet->srq != segment->srq || packet->operation != segment->operation ||
        !is_power_of_two(mtu) || mtu < ROCE_MIN_MTU || segment->length % mtu || !packet->length ||
        packet->length > mtu ||
        packet->psn != ((segment->psn + segment->length / mtu) & ROCE_PSN_MASK) ||
        segment->length + packet->length > ROCE_SEGMENT_BYTES ||
        (packet->identification == ROCE_ID_ANY) != (segment->identification == ROCE_ID_ANY))
        return false;
    memmove(segment->payload + segment->length, packet->payload, packet->length);
    segment->mtu = mtu;
    segment->length += packet->length;
    segment->flags |= packet->flags;
    segment->immediate = packet->immediate;
    return true;
}

/* Fills in the marks of `route`. Returns the size of the packets in a joined datagram, or 0. */
static size_t read_controls(struct msghdr *message, struct route *route)
{
    int network = route->ipv6 ? SOL_IPV6 : SOL_IP;
    size_t packet_size = 0;

    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
        uint32_t value = 0;

        memcpy(&value, CMSG_DATA(c), MIN(c->cmsg_len - CMSG_LEN(0), sizeof(value)));
        if (c->cmsg_level == SOL_UDP && c->cmsg_type == UDP_GRO)
            packet_size = value;
        else if (c->cmsg_level == network && c->cmsg_type == (route->ipv6 ? IPV6_TCLASS : IP_TOS))
            route->traffic_class = value;
        else if (c->cmsg_level == network && c->cmsg_type == (route->ipv6 ? IPV6_HOPLIMIT : IP_TTL))
            route->hop_limit = value;
    }
    return packet_size;
}

static void take_datagram(struct udp_reader *reader, const uint8_t gid[16], struct mmsghdr *message)
{
    const union udp_address *source = message->msg_hdr.msg_name;
    struct route route = {.ipv6 = source->any.sa_family == AF_INET6,
                          .source_port = ntohs(source->v4.sin_port)};
    size_t packet_size = read_controls(&message->msg_hdr, &route), left = message->msg_len;
    uint8_t *bytes = message->msg_hdr.msg_iov->iov_base;
    struct roce_packet segment, packet;
    struct headers headers;
    bool pending = false;
    uint16_t id = 0; /* a guess, which is right for what a socket sends */

    udp_gid(route.source_gid, source);
    memcpy(route.destination_gid, gid, sizeof(route.destination_gid));
    headers_build(&headers, &route);
    /* An ACK that has waited for an answer was due before it: see rdma/held_ack.h. */
    if (packet_size && left == packet_size + ROCE_ACK_SIZE &&
        roce_is_answer_and_ack(bytes, bytes + packet_size)) {
        left = packet_size;
        headers_fit(&headers, ROCE_ACK_SIZE, 1);
        if (judge(reader, &route, &headers, true, (struct iovec){bytes + left, ROCE_ACK_SIZE},
                  &packet))
            reader->deliver(reader, &route, &packet);
    }
    do {
        size_t size = packet_size ? MIN(packet_size, left) : left;

        headers_fit(&headers, size, id++);
        if (judge(reader, &route, &headers, true, (struct iovec){bytes, size}, &packet) &&
            !(pending && extend(&segment, &packet))) {
            if (pending)
                reader->deliver(reader, &route, &segment);
            segment = packet;
            pending = true;
        }
        bytes += size;
        left -= size;
    } while (left);
    if (pending)
        reader->deliver(reader, &route, &segment);
}

static void prepare(struct udp_reader *reader, unsigned i)
{
    reader->pieces[i] = (struct iovec){reader->buffers[i], READER_BUFFER_BYTES};
    reader->messages[i].msg_hdr = (struct msghdr){
        .msg_name = &reader->sources[i],
        .msg_namelen = sizeof(reader->sources[i]),
        .msg_iov = &reader->pieces[i],
        .msg_iovlen = 1,
        .msg_control = reader->controls[i],
        .msg_controllen = sizeof(reader->controls[i]),
    };
}

unsigned udp_read(struct udp_reader *reader, int fd, const uint8_t gid[16])
{
    while (reader->prepared < READER_DATAGRAMS)
        prepare(reader, READER_DATAGRAMS - ++reader->prepared);
    /* Not recvmmsg(): polling is no cancellation point. */
    long result =
        syscall(SYS_recvmmsg, fd, reader->messages,
                reader->saw_joined ? JOINED_DATAGRAMS : READER_DATAGRAMS, MSG_DONTWAIT, NULL);
    unsigned datagrams = result > 0 ? result : 0;

    reader->saw_joined = false;
    reader->prepared -= datagrams;
    for (unsigned i = 0; i < datagrams; i++) {
        reader->saw_joined |= reader->messages[i].msg_len > 4 * ROCE_MAX_PACKET;
        take_datagram(reader, gid, &reader->messages[i]);
    }
    return datagrams;
}
