/* Holds datagrams until their next hop is known and QP1 has room. */
#pragma once

#include "cm/gsi/gsi.h"
#include "cm/protocol/message.h"

struct outbox {
    struct gsi *gsi;
    struct device *device;
    struct list resolving, ready;
    uint32_t resolving_count, ready_count;
    uint64_t dropped; /* for want of room, a source address or a next hop */
};

void outbox_init(struct outbox *outbox, struct device *device, struct gsi *gsi);

/* Sends a copy, or drops it: the protocol repeats what matters. */
void outbox_add(struct outbox *outbox, const struct cm_path *path, const uint8_t *mad);

/* Sends what QP1 now has room for. */
void outbox_flush(struct outbox *outbox);

/* Tells whether everything has left the adapter. */
bool outbox_is_done(const struct outbox *outbox);

/* Drops everything. */
void outbox_clear(struct outbox *outbox);
