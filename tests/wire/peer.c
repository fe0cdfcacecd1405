/* The sockets of the hand-played peer. */
#include "peer.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <string.h>
#include <unistd.h>

#include "engine/wire/headers.h"
#include "support/test.h"

enum {
    DEADLINE_SECONDS = 20,
};

static uint8_t device[16];
static int sockets[2];

static struct route path_from(enum peer peer)
{
    struct route path = {.ipv6 = !gid_is_ipv4(device), .source_port = ROCE_UDP_PORT};

    memcpy(path.destination_gid, device, sizeof(device));
    memcpy(path.source_gid, device, sizeof(device));
    path.source_gid[15] = peer;
    return path;
}

/* An IPv6 socket speaks IPv4 to the addresses that IPv4's GIDs are. */
static struct sockaddr_in6 address_of(const uint8_t gid[16])
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(ROCE_UDP_PORT)};

    memcpy(&address.sin6_addr, gid, sizeof(address.sin6_addr));
    return address;
}

static int open_socket(enum peer peer)
{
    static const int options[][2] = {
        {SOL_IP, IP_RECVTOS},          {SOL_IP, IP_RECVTTL},      {SOL_IPV6, IPV6_RECVTCLASS},
        {SOL_IPV6, IPV6_RECVHOPLIMIT}, {SOL_IPV6, IPV6_FREEBIND},
    };
    const struct timeval deadline = {DEADLINE_SECONDS, 0};
    struct route path = path_from(peer);
    struct sockaddr_in6 address = address_of(path.source_gid);
    int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++)
        ck_assert_int_eq(setsockopt(fd, options[i][0], options[i][1], &(int){1}, sizeof(int)), 0);
    ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof(deadline)), 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    return fd;
}

void peer_open(const uint8_t device_gid[16])
{
    memcpy(device, device_gid, sizeof(device));
    sockets[0] = open_socket(PEER_CONNECTED);
    sockets[1] = open_socket(PEER_OTHER);
}

void peer_mark(int traffic_class)
{
    ck_assert_int_eq(setsockopt(sockets[0], SOL_IP, IP_TOS, &traffic_class, sizeof(int)), 0);
    ck_assert_int_eq(setsockopt(sockets[0], SOL_IPV6, IPV6_TCLASS, &traffic_class, sizeof(int)), 0);
}

void peer_close(void)
{
    close(sockets[0]);
    close(sockets[1]);
}

void peer_seal_with_id(enum peer peer, uint8_t *bytes, size_t size, uint16_t id)
{
    struct route path = path_from(peer);
    struct headers headers;

    headers_build(&headers, &path);
    headers_fit(&headers, size, id);
    roce_icrc_seal(headers.ip, bytes, size);
}

void peer_seal(enum peer peer, uint8_t *bytes, size_t size)
{
    peer_seal_with_id(peer, bytes, size, 0x1234);
}

void peer_send(enum peer peer, const uint8_t *bytes, size_t size)
{
    struct sockaddr_in6 to = address_of(device);

    ck_assert_int_eq(
        sendto(sockets[peer - PEER_CONNECTED], bytes, size, 0, (struct sockaddr *)&to, sizeof(to)),
        size);
}

void peer_send_joined(const uint8_t *bytes, size_t total, uint16_t size)
{
    ck_assert_int_eq(setsockopt(sockets[0], SOL_UDP, UDP_SEGMENT, &(int){size}, sizeof(int)), 0);
    peer_send(PEER_CONNECTED, bytes, total);
    ck_assert_int_eq(setsockopt(sockets[0], SOL_UDP, UDP_SEGMENT, &(int){0}, sizeof(int)), 0);
}

struct peer_reply peer_receive(void)
{
    static uint8_t bytes[ROCE_MAX_PACKET];
    _Alignas(struct cmsghdr) uint8_t control[4 * CMSG_SPACE(sizeof(int))];
    struct msghdr message = {
        .msg_iov = &(struct iovec){bytes, sizeof(bytes)},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof(control),
    };
    struct peer_reply reply = {0};
    ssize_t size = recvmsg(sockets[0], &message, 0);

    ck_assert_msg(size > 0, "the device sent nothing");
    ck_assert_int_eq(roce_packet_parse(&reply.packet, bytes, size), 0);
    for (struct cmsghdr *c = CMSG_FIRSTHDR(&message); c; c = CMSG_NXTHDR(&message, c)) {
        bool is_class = c->cmsg_type == IP_TOS || c->cmsg_type == IPV6_TCLASS;

        *(is_class ? &reply.traffic_class : &reply.hop_limit) = *CMSG_DATA(c);
    }
    return reply;
}
