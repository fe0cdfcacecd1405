/* The adapter's way to other hosts, and to its own queue pairs while they are watched or upset. */
#pragma once

#include <jansson.h>
#include <sys/uio.h>

#include "engine/link/route.h"
#include "engine/link/status.h"
#include "engine/transport/packet.h"
#include "extension/fault.h"
#include "loop/loop.h"

struct wire;

/* With neither an interface nor `send_frame`, packets reach only the adapter itself. */
struct wire_setup {
    struct loop *loop;
    struct directory *directory;
    struct port_counters *counters;
    /* Takes a segment that is intact, and may copy its payload until it returns. */
    void (*deliver)(void *fabric, const struct route *route, const struct roce_packet *packet);
    void (*delivered)(void *fabric); /* after each batch of those */
    /* A capture or a fault needs to see the device's own traffic as packets, or no longer does. */
    void (*intercept)(void *fabric, bool on);
    void (*troubled)(void *fabric, const struct ext_fault *trouble); /* as a udp_sender's */
    void *fabric;
    /* Binds UDP port 4791 on this interface, at each address that the driver adds. */
    const char *interface;
    /* Or sends whole Ethernet frames, from `mac`. A frame that cannot be sent is dropped. */
    void (*send_frame)(void *owner, const struct iovec *pieces, unsigned count);
    void *owner;
    uint8_t mac[6];
};

/* Returns 0 or a negative errno. */
int wire_create(const struct wire_setup *setup, struct wire **result);

void wire_destroy(struct wire *wire);

/* Returns 0 or a negative errno, which refuses the address. */
int wire_add_address(struct wire *wire, const uint8_t gid[16]);
void wire_remove_address(struct wire *wire, const uint8_t gid[16]);

struct membership;

/*
 * Has the kernel join a multicast group on the interface. Returns 0 or a negative errno. A wire
 * with no sockets has nothing to join, and gives NULL, which wire_leave() takes too.
 */
int wire_join(struct wire *wire, const uint8_t gid[16], struct membership **joined);
void wire_leave(struct membership *membership);

enum {
    WIRE_INLETS = 64, /* at one address */
    WIRE_RULES = 256,
};

struct wire_rule {
    uint32_t qpn;
    uint32_t inlet; /* counted from 0, as they were added */
};

/* Returns one more socket on an address's port, or a negative errno. It goes with the address. */
int wire_add_inlet(struct wire *wire, const uint8_t gid[16]);

/* From now on RC packets for these queue pairs, and no others, go to inlets. 0 or a negative errno.
 */
int wire_steer(struct wire *wire, const uint8_t gid[16], const struct wire_rule *rules,
               unsigned count);

/* Delivers a batch of what has come to an inlet. Returns whether there was any. */
bool wire_read(struct wire *wire, int fd, const uint8_t gid[16]);

/* Adds to the counters what the sockets have had no room for. */
void wire_count_overflows(struct wire *wire);

/* Cuts a segment into packets, which go by wire_flush() at the latest. Returns how many. */
unsigned wire_send(struct wire *wire, const struct route *route, const struct roce_packet *segment);
void wire_flush(struct wire *wire);

/*
 * Offers a frame that arrived. Returns true if it is RoCEv2 for one of the device's addresses, and
 * so not for the vPort. The frame is copied.
 */
bool wire_take_frame(struct wire *wire, const uint8_t *frame, size_t size);

/* Whether a fault has taken the link down. */
bool wire_is_down(const struct wire *wire);

/*
 * Serves a control request whose "command" is "capture", "capture-stop" or "fault", as
 * docs/roce.md describes. Takes `fd`, which may be -1. Returns the reply: the result, or
 * {"error": {"errno": N, "message": "..."}}. NULL means no memory.
 */
json_t *wire_control(struct wire *wire, const json_t *request, int fd);
