/* The daemon's devices, as libibverbs presents them. */
#pragma once

#include <infiniband/verbs.h>

#include "base/macros.h"

enum {
    DEVICES_MAX = 256
};

/* Never freed: programs compare device pointers from one list to the next. */
struct device {
    struct ibv_device base;
    /* Vendor libraries read libibverbs' private fields here to see that a device is not theirs. */
    void *not_private[32];
    __be64 guid;
    int index;

    struct device *next;
};

/* Returns the daemon's count, 0 with no daemon, or a negative errno if something ran out. */
int device_list(struct ibv_device *devices[DEVICES_MAX]);

/*
 * Has every device appear as a new one, in a child that has lost its parent's contexts. librdmacm
 * keeps one context for each device index, and so opens another.
 */
void devices_renew(void);

/* Returns what programs are told for the daemon's `index`. */
int device_shown_index(uint32_t index);

/* Never called: its address marks a device as ours. */
void device_mark(struct ibv_context *context);

/* NULL is not ours. */
static inline bool device_is_ours(const struct ibv_device *device)
{
    return device && device->_ops._dummy2 == device_mark;
}

static inline struct device *device_of(struct ibv_device *base)
{
    return container_of(base, struct device, base);
}
