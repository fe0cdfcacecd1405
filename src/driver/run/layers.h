/* The faults that are set on the adapters, by who set them. */
#pragma once

#include <jansson.h>

#include "device/device.h"

/* What one run, or nobody's, has set on one adapter. */
struct layer {
    struct list link;
    char device[DEVICE_NAME_SIZE];
    pid_t adapter; /* one that replaces it has no faults */
    uint64_t run;
    bool ended;
    json_t *packets; /* the members of "fault" requests */
    json_t *undo;    /* for each lasting fault of the PF, the request that ends it */
};

/* A later one overrides an earlier. */
extern struct list fault_layers;

/* These two are for a device that has a bus. */
bool layer_is_on(const struct layer *layer, const struct device *device);

/* Returns the request for the packet faults that have not ended, and for no others. */
json_t *layers_remaining(const struct device *device);
