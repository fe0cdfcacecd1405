/* A device's counters and registers as JSON, for operators. */
#pragma once

#include "device/device.h"

#include <jansson.h>

/*
 * Sets `*out` to {"port": {NAME: COUNT...}, "driver": {NAME: COUNT...}}. Most port counters come
 * from the adapter, and are left out while the device is not running. Waits.
 */
int device_statistics(struct device *device, json_t **out, struct refusal *why);

/* Sets `*out` to [{"name", "offset", "value", "meaning"}...], read from BAR0 now. Waits. */
int device_registers(struct device *device, json_t **out, struct refusal *why);

/* Sets each of `names` in `object` to its value. */
int counters_add(json_t *object, const char *const *names, const uint64_t *values, size_t count,
                 struct refusal *why);
