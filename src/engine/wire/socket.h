/* UDP sockets at a device's addresses. */
#pragma once

#include <netinet/in.h>

#include "engine/link/route.h"

union udp_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* A table of these ends with an empty row. */
struct udp_option {
    int family; /* 0 for both */
    int level, name, value;
};

enum {
    UDP_BUFFER_BYTES = 4 << 20 /* the kernel cuts it to net.core.rmem_max and wmem_max */
};

/* Returns the size. `interface` is the scope of a link-local address. */
socklen_t udp_address(union udp_address *address, const uint8_t gid[16], uint16_t port,
                      uint32_t interface);

void udp_gid(uint8_t gid[16], const union udp_address *address);

/* Returns a bound socket that never blocks, or a negative errno. */
int udp_open(const uint8_t gid[16], uint16_t port, uint32_t interface,
             const struct udp_option *options);

/* What tells a socket's network namespace from all others, or 0. */
uint64_t udp_network(int fd);
