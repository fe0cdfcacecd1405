/* RoCEv2 over ordinary UDP sockets: one on port 4791 for each of the device's addresses. */
#pragma once

#include <netinet/in.h>

#include "wire/state.h"

struct udp_socket {
    struct loop_watch watch;
    struct udp *udp;
    struct list link;
    uint8_t gid[16];
    uint32_t overflows; /* the kernel's count, as last seen */
};

struct udp {
    struct wire *wire;
    unsigned interface; /* the scope of link-local addresses */
    bool segments;      /* the kernel will cut a long datagram into packets */
    struct list sockets;
    struct udp_inbox *inbox;
};

union udp_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* -ENODEV if there is no such interface. */
int udp_create(struct wire *wire, const char *interface, struct udp **result);
void udp_destroy(struct udp *udp);

int udp_add_address(struct udp *udp, const uint8_t gid[16]);
void udp_remove_address(struct udp *udp, const uint8_t gid[16]);
struct udp_socket *udp_find(struct udp *udp, const uint8_t gid[16]);

/* Port 4791 at `gid`. Returns the size. */
socklen_t udp_address(const struct udp *udp, const uint8_t gid[16], union udp_address *address);

/* udp_send.c: seals and sends. What the kernel will not take is counted and dropped. */
void udp_send(struct udp *udp, const struct route *path, struct outgoing *packets, unsigned count);

/* udp_receive.c: the buffers that all sockets share, to be given to free(). */
struct udp_inbox *udp_inbox_create(void);
void udp_readable(struct loop_watch *watch, uint32_t events);
