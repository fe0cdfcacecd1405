/* The connection manager's part of one running device: its QP1 and its protocol agent. */
#pragma once

#include "cm/gsi/outbox.h"
#include "cm/waiting_room.h"

struct cm_device {
    struct list link;
    struct device *device;
    struct cm_agent agent;
    struct gsi gsi;
    struct outbox outbox;
    struct waiting_room waiting_room;
    sd_event_source *timer;
    struct list ids; /* those bound to this device */
    bool repairing;
    uint64_t repairs; /* of QP1 */
};

/* Has each device get one while it runs. */
void cm_devices_observe(void);

/* Returns the list of them, in the order that their devices started. */
struct list *cm_devices(void);

/* Returns the one for this device, or NULL unless it runs. */
struct cm_device *cm_device_of(const struct device *device);
