/* One client's use of one device, and the objects that it owns there. */
#pragma once

#include "device/device.h"
#include "service/client.h"

/* In the order they are released: each kind may use only those after it. */
enum object_kind {
    OBJECT_STEERING,
    OBJECT_WQ,
    OBJECT_QP,
    OBJECT_SRQ,
    OBJECT_XRCD,
    OBJECT_MW,
    OBJECT_MR,
    OBJECT_DM,
    OBJECT_MAPPING,
    OBJECT_CQ,
    OBJECT_CHANNEL,
    OBJECT_PD,
    OBJECT_KINDS,
};

/* The first member of every object. */
struct object {
    struct list link;
    struct context *context;
    enum object_kind kind;
    uint32_t handle; /* the client's name for it */
    uint32_t users;  /* objects that need it */
};

struct context {
    struct list link;
    struct device *device; /* NULL once the device has stopped, which releases every object */
    bool ethernet;         /* it is of the function's raw Ethernet device, not its RDMA one */
    uint32_t number;       /* never reused; for operators */
    struct client_identity owner;
    struct list objects[OBJECT_KINDS]; /* oldest first */
    uint32_t counts[OBJECT_KINDS];
    uint32_t doorbell_page;
    struct device_capabilities limits; /* as its program was told them */

    /* For rdma/ and verbs/ alone. */
    struct task_lock lock; /* held for each request, so that they run one at a time */
    unsigned int references;
    struct usage *usage;
    struct bus_context *bus;
    struct list slabs;
    struct map handles;
    uint32_t last_handle;
    bool has_doorbell;
    bool evicted; /* its device is stopping */
    struct event_socket *events;
    uint32_t gids_walked; /* it has asked for every GID index below this */
};

/* Those of the verbs device that the context has opened. */
static inline const struct device_capabilities *context_capabilities(const struct context *context)
{
    return context->ethernet ? &context->device->ethernet_capabilities
                             : &context->device->capabilities;
}

static inline const struct gdma_device *context_gdma_device(const struct context *context)
{
    return context->ethernet ? &context->device->gdma.ethernet : &context->device->gdma.rdma;
}

/* Returns "qp", "mr" and so on. */
const char *object_kind_name(enum object_kind kind);
