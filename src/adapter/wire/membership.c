/* A socket on the RoCE port for each multicast group. Its own host's datagrams loop back to it. */
#include <errno.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire/udp.h"

struct membership {
    struct loop_watch watch;
    struct wire *wire;
    uint8_t gid[16];
};

static void readable(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct membership *membership = container_of(watch, struct membership, watch);

    wire_read(membership->wire, watch->fd, membership->gid);
}

static int open_socket(const uint8_t gid[16], uint32_t interface)
{
    const struct udp_option options[] = {
        {0, SOL_SOCKET, SO_REUSEADDR, 1}, /* another adapter on this host gets its own copies */
        {0, SOL_SOCKET, SO_BINDTOIFINDEX, (int)interface},
        {0, SOL_SOCKET, SO_RCVBUF, UDP_BUFFER_BYTES},
        {AF_INET, SOL_IP, IP_RECVTOS, 1},
        {AF_INET, SOL_IP, IP_RECVTTL, 1},
        {AF_INET6, SOL_IPV6, IPV6_RECVTCLASS, 1},
        {AF_INET6, SOL_IPV6, IPV6_RECVHOPLIMIT, 1},
        {AF_INET6, SOL_UDP, UDP_NO_CHECK6_RX, 1},
        {0},
    };
    struct group_req request = {.gr_interface = interface};
    union udp_address group;
    int fd = udp_open(gid, ROCE_UDP_PORT, interface, options);

    memcpy(&request.gr_group, &group, udp_address(&group, gid, 0, interface));
    if (fd < 0 || setsockopt(fd, gid_is_ipv4(gid) ? SOL_IP : SOL_IPV6, MCAST_JOIN_GROUP, &request,
                             sizeof(request)) == 0)
        return fd;
    int error = -errno;

    close(fd);
    return error;
}

int wire_join(struct wire *wire, const uint8_t gid[16], struct membership **joined)
{
    *joined = NULL;
    if (!wire->udp)
        return 0;
    struct membership *membership = malloc(sizeof(*membership));
    int fd = membership ? open_socket(gid, wire->udp->sender.outlets.interface) : -ENOMEM;

    if (fd < 0) {
        free(membership);
        return fd;
    }
    *membership = (struct membership){.watch = {fd, readable}, .wire = wire};
    memcpy(membership->gid, gid, sizeof(membership->gid));
    int error = loop_watch(wire->setup.loop, &membership->watch, EPOLLIN);

    if (error)
        wire_leave(membership);
    else
        *joined = membership;
    return error;
}

void wire_leave(struct membership *membership)
{
    if (!membership)
        return;
    loop_unwatch(membership->wire->setup.loop, &membership->watch);
    close(membership->watch.fd);
    free(membership);
}
