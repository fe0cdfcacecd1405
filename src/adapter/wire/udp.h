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

union udp_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum {
    DATAGRAMS = 32,
    /* Joined datagrams are large, and a batch of them should stay in cache until it is placed. */
    JOINED_DATAGRAMS = 4,
    /* Not a multiple of the page size, so that small datagrams do not share cache sets. */
    BUFFER_SIZE = 65536 + 4096 + 256,
};

/* The buffers that all sockets share. */
struct udp_inbox {
    struct mmsghdr messages[DATAGRAMS];
    struct iovec pieces[DATAGRAMS];
    union udp_address sources[DATAGRAMS];
    _Alignas(struct cmsghdr) uint8_t controls[DATAGRAMS][4 * CMSG_SPACE(sizeof(int))];
    unsigned used; /* so many of the first messages have to be prepared */
    bool saw_joined;
    uint8_t buffers[DATAGRAMS][BUFFER_SIZE];
};

struct udp {
    struct wire *wire;
    unsigned interface; /* the scope of link-local addresses */
    bool segments;      /* the kernel will cut a long datagram into packets */
    struct list sockets;
    struct udp_inbox inbox;
};

/* -ENODEV if there is no such interface. */
int udp_create(struct wire *wire, const char *interface, struct udp **result);
void udp_destroy(struct udp *udp);

struct udp_socket *udp_find(struct udp *udp, const uint8_t gid[16]);

/* Port 4791 at `gid`. Returns the size. */
socklen_t udp_address(const struct udp *udp, const uint8_t gid[16], union udp_address *address);

/* udp_send.c: seals and sends. What the kernel will not take is counted and dropped. */
void udp_send(struct udp *udp, const struct route *path, struct outgoing *packets, unsigned count);

/* udp_receive.c */
void udp_readable(struct loop_watch *watch, uint32_t events);
