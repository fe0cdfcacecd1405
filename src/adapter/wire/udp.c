/* Opens and closes the UDP sockets, with the options that make their packets valid RoCEv2. */
#include "wire/udp.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SOCKET_BUFFER = 4 << 20, /* the kernel cuts it to net.core.rmem_max and wmem_max */
};

static const struct udp_option {
    int family; /* 0 for both */
    int level, name, value;
} options[] = {
    {0, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER},
    {0, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER},
    {0, SOL_SOCKET, SO_RXQ_OVFL, 1},
    {0, SOL_UDP, UDP_GRO, 1},
    /* Unconnected and never fragmented, a socket sends the identification 0: the ICRC covers it. */
    {AF_INET, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO},
    {AF_INET, SOL_IP, IP_RECVTOS, 1},
    {AF_INET, SOL_IP, IP_RECVTTL, 1},
    {AF_INET6, SOL_IPV6, IPV6_V6ONLY, 1},
    {AF_INET6, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO},
    {AF_INET6, SOL_IPV6, IPV6_RECVTCLASS, 1},
    {AF_INET6, SOL_IPV6, IPV6_RECVHOPLIMIT, 1},
    {AF_INET6, SOL_IPV6, IPV6_AUTOFLOWLABEL, 0},
    /* An address may still be waiting for duplicate address detection. */
    {AF_INET6, SOL_IPV6, IPV6_FREEBIND, 1},
    /* RoCEv2 sends no UDP checksum, even over IPv6. */
    {AF_INET6, SOL_UDP, UDP_NO_CHECK6_RX, 1},
};

socklen_t udp_address(const struct udp *udp, const uint8_t gid[16], union udp_address *address)
{
    if (gid_is_ipv4(gid)) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(ROCE_UDP_PORT)};
        memcpy(&address->v4.sin_addr, gid + GID_IPV4_AT, sizeof(address->v4.sin_addr));
        return sizeof(address->v4);
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(ROCE_UDP_PORT)};
    memcpy(&address->v6.sin6_addr, gid, sizeof(address->v6.sin6_addr));
    if (IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
        address->v6.sin6_scope_id = udp->interface;
    return sizeof(address->v6);
}

/* A device has 16 addresses at most. */
struct udp_socket *udp_find(struct udp *udp, const uint8_t gid[16])
{
    list_for_each (socket, &udp->sockets, struct udp_socket, link) {
        if (memcmp(socket->gid, gid, sizeof(socket->gid)) == 0)
            return socket;
    }
    return NULL;
}

static int open_socket(const struct udp *udp, const uint8_t gid[16])
{
    union udp_address address;
    socklen_t size = udp_address(udp, gid, &address);
    int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool failed = false;

    if (fd < 0)
        return -errno;
    for (const struct udp_option *o = options; !failed && o < options + ARRAY_SIZE(options); o++) {
        if (!o->family || o->family == address.any.sa_family)
            failed = setsockopt(fd, o->level, o->name, &o->value, sizeof(o->value));
    }
    if (failed || bind(fd, &address.any, size)) {
        int error = -errno;

        close(fd);
        return error;
    }
    return fd;
}

static void close_socket(struct udp_socket *socket)
{
    loop_unwatch(socket->udp->wire->setup.loop, &socket->watch);
    close(socket->watch.fd);
    list_remove(&socket->link);
    free(socket);
}

int wire_add_address(struct wire *wire, const uint8_t gid[16])
{
    struct udp *udp = wire->udp;

    if (!udp)
        return 0;
    struct udp_socket *socket = calloc(1, sizeof(*socket));
    int fd = socket ? open_socket(udp, gid) : -ENOMEM;

    if (fd < 0) {
        free(socket);
        return fd;
    }
    socket->udp = udp;
    socket->watch = (struct loop_watch){.fd = fd, .ready = udp_readable};
    memcpy(socket->gid, gid, sizeof(socket->gid));
    list_append(&udp->sockets, &socket->link);

    int error = loop_watch(udp->wire->setup.loop, &socket->watch, EPOLLIN);
    if (error)
        close_socket(socket);
    return error;
}

void wire_remove_address(struct wire *wire, const uint8_t gid[16])
{
    struct udp_socket *socket = wire->udp ? udp_find(wire->udp, gid) : NULL;

    if (socket)
        close_socket(socket);
}

int udp_create(struct wire *wire, const char *interface, struct udp **result)
{
    unsigned index = if_nametoindex(interface);
    struct udp *udp = *result = index ? calloc(1, sizeof(*udp)) : NULL;

    if (!udp)
        return index ? -ENOMEM : -ENODEV;
    udp->wire = wire;
    udp->interface = index;
    udp->segments = true;
    udp->inbox.used = DATAGRAMS;
    list_init(&udp->sockets);
    return 0;
}

void udp_destroy(struct udp *udp)
{
    if (!udp)
        return;
    list_for_each_safe (socket, &udp->sockets, struct udp_socket, link)
        close_socket(socket);

    free(udp);
}
