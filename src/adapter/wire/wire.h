/* The adapter's way to other hosts, and to its own queue pairs while they are watched or upset. */
#pragma once

#include <jansson.h>
#include <sys/uio.h>

#include "loop/loop.h"

struct rdma;
struct wire;

/* With neither an interface nor `send_frame`, packets reach only the adapter itself. */
struct wire_setup {
    struct loop *loop;
    struct rdma *rdma;
    /* Binds UDP port 4791 on this interface, at each address that the driver adds. */
    const char *interface;
    /* Or sends whole Ethernet frames, from `mac`. A frame that cannot be sent is dropped. */
    void (*send_frame)(void *owner, const struct iovec *pieces, unsigned count);
    void *owner;
    uint8_t mac[6];
};

/* Makes the wire and gives it to the RDMA device. Returns 0 or a negative errno. */
int wire_create(const struct wire_setup *setup, struct wire **result);

/* Call it after rdma_destroy(). */
void wire_destroy(struct wire *wire);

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
