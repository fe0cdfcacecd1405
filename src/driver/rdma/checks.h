/* Refusals that name the field, its value and the device's limit. */
#pragma once

#include "device/device.h"

#include <inttypes.h>

/* Refuses with -EINVAL a value outside `least` to `most`. `limit` is verbs' name for `most`. */
static inline int check_limit(const char *field, uint64_t value, uint64_t least, const char *limit,
                              uint64_t most, struct refusal *why)
{
    if (value < least)
        return refuse(why, -EINVAL, "%s is %" PRIu64 ", and the least is %" PRIu64, field, value,
                      least);
    if (value > most)
        return refuse(why, -EINVAL, "%s is %" PRIu64 ", over %s of %" PRIu64, field, value, limit,
                      most);
    return 0;
}

/* Refuses with -EOPNOTSUPP what only the software adapter's extensions have. */
static inline int check_extended(const struct device *device, const char *feature,
                                 struct refusal *why)
{
    if (device->capabilities.extended)
        return 0;
    return refuse(why, -EOPNOTSUPP, "%s has no %s: that is an extension of the software adapter",
                  device->name, feature);
}

/* Every device has one port. */
static inline int check_port(const char *field, uint32_t port, struct refusal *why)
{
    return port == 1 ? 0 : refuse(why, -EINVAL, "%s is %u, and the only port is 1", field, port);
}
