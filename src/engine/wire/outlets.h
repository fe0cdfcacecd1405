/*
 * The sockets that packets leave from: one for each source port in use, since routers and receive
 * scaling tell flows apart by that. A port that is taken gives way to the next, and when the table
 * is full of busy sockets a new flow shares one.
 */
#pragma once

#include "base/held.h"
#include "engine/wire/socket.h"

struct outlet {
    struct held socket;
    uint8_t gid[16];
    uint16_t wanted, port;
    uint64_t used_ns; /* 0 in a free slot */
};

/* Its owner sets these, with the slots all zeros. */
struct outlets {
    struct outlet *slots;
    unsigned capacity;
    uint32_t interface;
    uint64_t network; /* that the sockets must be in, or 0 for any */
};

/* NULL if there is none for the route, and none can be opened. */
struct outlet *outlets_find(struct outlets *outlets, const struct route *route, uint64_t now_ns);

void outlet_close(struct outlet *outlet);

/* Closes those at an address, or with NULL all. */
void outlets_close(struct outlets *outlets, const uint8_t *gid);
