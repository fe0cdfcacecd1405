/* A device's general services queue pair, QP1, in the native format that Linux's mana_ib uses. */
#pragma once

#include "rdma/path.h"

#define GSI_SEND_DEPTH 128
#define GSI_RECEIVE_DEPTH 512
#define GSI_SLOT_SIZE 512 /* divides a page, so a slot is contiguous on the bus */

/* In `buffers`: the receive slots, the send slots, and a page for the tail of a long datagram. */
#define GSI_SEND_SLOTS_AT ((uint64_t)GSI_RECEIVE_DEPTH * GSI_SLOT_SIZE)
#define GSI_SPILL_AT (GSI_SEND_SLOTS_AT + (uint64_t)GSI_SEND_DEPTH * GSI_SLOT_SIZE)
#define GSI_SPILL_SIZE 4096
#define GSI_WQE_SIZE 64

struct gsi;

/* Called from the event loop. */
struct gsi_events {
    /* `mad` is a private copy of at most one slot; `length` is the datagram's own. */
    void (*received)(struct gsi *gsi, const struct in6_addr *source,
                     const struct in6_addr *destination, const uint8_t *mad, size_t length);
    /* A send is done, so there is room for another. */
    void (*sent)(struct gsi *gsi);
    /* The queue pair has stopped. Close it and open it again. */
    void (*failed)(struct gsi *gsi, uint32_t vendor_code);
};

/* All zeros is closed. */
struct gsi {
    struct device *device;
    const struct gsi_events *events;
    bool running;
    uint64_t pd, mr, cq_handle, qp; /* the adapter's handles, or 0 */
    uint32_t key;                   /* for bus addresses */
    struct bus_mapping *buffers;
    struct gdma_queue cq, sq, rq;
    uint32_t sends_posted, sends_done, receives_done;
};

/* Makes QP1 ready to send and receive. Nothing is left after a failure. Waits. */
int gsi_open(struct gsi *gsi, struct device *device, const struct gsi_events *events,
             struct refusal *why);

/* Waits. */
void gsi_close(struct gsi *gsi);

/* Sends a 256-byte datagram to the QP1 at the end of `path`. Returns false if there is no room. */
bool gsi_send(struct gsi *gsi, const struct path *path, const uint8_t *mad);

/* For gsi_open(): posts every receive, and takes one completion entry. */
void gsi_post_receives(struct gsi *gsi);
void gsi_complete(void *owner, const void *entry);
