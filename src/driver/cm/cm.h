/* The connection manager: rdma_cm's identifiers, served over InfiniBand CM on each device's QP1. */
#pragma once

#include <jansson.h>

struct device;
struct net;

/* Adds the methods and starts to observe devices. Call it between devices_open and device_add. */
int cm_start(struct net *net);

/* Call it when every device and every client has gone. */
void cm_stop(void);

/*
 * Returns an array with an object for each identifier: `device` (or null), `pid`, `uid`, `command`,
 * `id`, `state`, `port_space`, `source` and `destination` ("192.0.2.1:7471", or null) and `qp` (or
 * null). NULL without memory.
 */
json_t *cm_list_ids(void);

/* Returns an object of the device's counters, named "cm_...", since it last started. */
json_t *cm_list_counters(const struct device *device);
