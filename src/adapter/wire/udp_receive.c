/* Reads datagrams in batches, and cuts those that the kernel has joined back into packets. */
#include <netinet/udp.h>

#include <string.h>

#include "wire/udp.h"

static void prepare(struct udp_inbox *inbox, unsigned i)
{
    inbox->pieces[i] = (struct iovec){inbox->buffers[i], BUFFER_SIZE};
    inbox->messages[i].msg_hdr = (struct msghdr){
        .msg_name = &inbox->sources[i],
        .msg_namelen = sizeof(inbox->sources[i]),
        .msg_iov = &inbox->pieces[i],
        .msg_iovlen = 1,
        .msg_control = inbox->controls[i],
        .msg_controllen = sizeof(inbox->controls[i]),
    };
}

static struct route read_addresses(const struct udp_socket *socket, const union udp_address *source)
{
    struct route path = {.ipv6 = source->any.sa_family == AF_INET6};

    memcpy(path.destination_gid, socket->gid, sizeof(path.destination_gid));
    memcpy(path.destination_mac, socket->udp->wire->setup.mac, sizeof(path.destination_mac));
    if (path.ipv6)
        memcpy(path.source_gid, &source->v6.sin6_addr, sizeof(path.source_gid));
    else
        gid_from_ipv4(path.source_gid, &source->v4.sin_addr);
    path.source_port = ntohs(path.ipv6 ? source->v6.sin6_port : source->v4.sin_port);
    return path;
}

/* Fills in the marks of `path`. Returns the size of the packets in a joined datagram, or 0. */
static size_t read_controls(struct udp_socket *socket, struct msghdr *message, struct route *path)
{
    int network = path->ipv6 ? SOL_IPV6 : SOL_IP;
    size_t segment = 0;

    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
        uint32_t value = 0;

        memcpy(&value, CMSG_DATA(c), MIN(c->cmsg_len - CMSG_LEN(0), sizeof(value)));
        if (c->cmsg_level == SOL_UDP && c->cmsg_type == UDP_GRO) {
            segment = value;
        } else if (c->cmsg_level == SOL_SOCKET && c->cmsg_type == SO_RXQ_OVFL) {
            socket->udp->wire->setup.counters->extended[EXT_PORT_RECEIVE_OVERFLOWS] +=
                value - socket->overflows;
            socket->overflows = value;
        } else if (c->cmsg_level == network &&
                   c->cmsg_type == (path->ipv6 ? IPV6_TCLASS : IP_TOS)) {
            path->traffic_class = value;
        } else if (c->cmsg_level == network &&
                   c->cmsg_type == (path->ipv6 ? IPV6_HOPLIMIT : IP_TTL)) {
            path->hop_limit = value;
        }
    }
    return segment;
}

static void take_datagram(struct udp_socket *socket, struct mmsghdr *message)
{
    struct route path = read_addresses(socket, message->msg_hdr.msg_name);
    size_t segment = read_controls(socket, &message->msg_hdr, &path);
    uint8_t *bytes = message->msg_hdr.msg_iov->iov_base;
    size_t left = message->msg_len;
    struct headers headers;
    uint16_t id = 0; /* a guess, which is right for what this adapter sends */

    headers_build(&headers, &path);
    do {
        size_t size = segment ? MIN(segment, left) : left;

        headers_fit(&headers, size, id++);
        input_take(socket->udp->wire, &path, &headers, true, bytes, size);
        bytes += size;
        left -= size;
    } while (left);
}

void udp_readable(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct udp_socket *socket = container_of(watch, struct udp_socket, watch);
    struct udp_inbox *inbox = &socket->udp->inbox;
    struct wire *wire = socket->udp->wire;
    unsigned wanted = inbox->saw_joined ? JOINED_DATAGRAMS : DATAGRAMS;

    for (; inbox->used; inbox->used--)
        prepare(inbox, inbox->used - 1);
    int count = recvmmsg(watch->fd, inbox->messages, wanted, 0, NULL);

    inbox->saw_joined = false;
    inbox->used = MAX(count, 0);
    for (int i = 0; i < count; i++) {
        inbox->saw_joined |= inbox->messages[i].msg_len > 4 * ROCE_MAX_PACKET;
        take_datagram(socket, &inbox->messages[i]);
    }
    wire->setup.delivered(wire->setup.fabric);
}
