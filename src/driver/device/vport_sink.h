/*
 * The daemon's own queues on a vPort. Linux's RDMA port is never active without such queues, and
 * MANA may depend on them. They send nothing, and count and drop what they receive.
 */
#pragma once

#include "device/vport.h"

/*
 * Makes `vport->sink`, with all its memory, since programs may later leave room for no mapping.
 * vport_sink_free() undoes any part of it, once it is closed. Both wait.
 */
int vport_sink_make(struct device *device, struct vport *vport, struct refusal *why);
void vport_sink_free(struct device *device, struct vport *vport);

/* Configures the vPort and makes the queues. vport_sink_close() undoes any part of it. Waits. */
int vport_sink_open(struct device *device, struct vport *vport, struct refusal *why);

/* Harmless without a sink. Waits. */
void vport_sink_close(struct device *device, struct vport *vport);
