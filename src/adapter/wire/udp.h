/* RoCEv2 over ordinary UDP sockets: port 4791 at each of the device's addresses. */
#pragma once

#include "wire/state.h"

enum {
    UDP_OUTLETS = 64
};

struct udp_socket {
    struct loop_watch watch;
    struct udp *udp;
    struct list link;
    uint8_t gid[16];
    /* The kernel numbers them as they join, after our own, and again if one leaves. So none does.
     */
    int inlets[WIRE_INLETS];
    unsigned inlet_count;
    uint32_t overflows; /* of them all, as last counted */
};

struct udp {
    struct wire *wire;
    struct list sockets;
    struct outlet outlets[UDP_OUTLETS];
    struct udp_sender sender;
};

/* -ENODEV if there is no such interface. */
int udp_create(struct wire *wire, const char *interface, struct udp **result);
void udp_destroy(struct udp *udp);
