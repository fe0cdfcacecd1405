/* Opens sockets, and turns GIDs into their addresses and back. */
#include "engine/wire/socket.h"

#include <errno.h>
#include <unistd.h>

socklen_t udp_address(union udp_address *address, const uint8_t gid[16], uint16_t port,
                      uint32_t interface)
{
    if (gid_is_ipv4(gid)) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&address->v4.sin_addr, gid + GID_IPV4_AT, sizeof(address->v4.sin_addr));
        return sizeof(address->v4);
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&address->v6.sin6_addr, gid, sizeof(address->v6.sin6_addr));
    if (IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr) || gid_is_group(gid))
        address->v6.sin6_scope_id = interface;
    return sizeof(address->v6);
}

void udp_gid(uint8_t gid[16], const union udp_address *address)
{
    if (address->any.sa_family == AF_INET)
        gid_from_ipv4(gid, &address->v4.sin_addr);
    else
        memcpy(gid, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
}

static bool set_options(int fd, int family, const struct udp_option *option)
{
    for (; option->name; option++) {
        if ((!option->family || option->family == family) &&
            setsockopt(fd, option->level, option->name, &option->value, sizeof(option->value)))
            return false;
    }
    return true;
}

int udp_open(const uint8_t gid[16], uint16_t port, uint32_t interface,
             const struct udp_option *options)
{
    static const struct udp_option always[] = {
        {AF_INET6, SOL_IPV6, IPV6_V6ONLY, 1},
        /* An address may still be waiting for duplicate address detection. */
        {AF_INET6, SOL_IPV6, IPV6_FREEBIND, 1},
        {0},
    };
    union udp_address address;
    socklen_t size = udp_address(&address, gid, port, interface);
    int family = address.any.sa_family;
    int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    if (set_options(fd, family, always) && set_options(fd, family, options) &&
        bind(fd, &address.any, size) == 0)
        return fd;
    int error = -errno;

    close(fd);
    return error;
}

uint64_t udp_network(int fd)
{
    uint64_t cookie = 0;

    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}
