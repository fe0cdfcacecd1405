/* Bring-up as a table of named stages in Linux's order, and teardown as its mirror. */
#include "device/life.h"

#include "base/log.h"
#include "gdma/command.h"
#include "gdma/eq.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"

/* Room for several events from each of 10,000 queue pairs that fail together. */
#define EVENTS_BYTES (1u << 20)
#define UNHEARD_EVENTS_BYTES (32u << 10)

static int start_channel(struct device *device, struct refusal *why)
{
    return gdma_start(&device->gdma, why);
}

static void stop_channel(struct device *device)
{
    gdma_stop(&device->gdma);
}

static void on_event(void *owner, const void *eqe)
{
    list_for_each (observer, device_observers(), struct device_observer, link)
        if (observer->adapter_event)
            observer->adapter_event(observer->arg, owner, eqe);
}

static int open_event_queues(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    int error = eq_open(gdma, &device->events, EVENTS_BYTES, on_event, device, why);

    return error ? error
                 : eq_open(gdma, &device->unheard_events, UNHEARD_EVENTS_BYTES, on_event, device,
                           why);
}

static void close_event_queues(struct device *device)
{
    eq_close(&device->unheard_events);
    eq_close(&device->events);
}

static int create_adapter(struct device *device, struct refusal *why)
{
    struct mana_create_adapter_request request = {
        .fatal_eq_id = device->events.id,
        .features = device->capabilities.error_completions ? MANA_ADAPTER_WANT_ERROR_CQES : 0,
    };
    struct mana_handle_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_CREATE_ADAPTER, &request, &response, why);

    if (!error)
        device->adapter = response.handle;
    return error;
}

static void destroy_adapter(struct device *device)
{
    struct mana_handle_request request = {.handle = device->adapter};

    if (device->adapter)
        GDMA_DESTROY(&device->gdma, MANA_CMD_DESTROY_ADAPTER, &request);
    device->adapter = 0;
}

static int start_observers(struct device *device, struct refusal *why)
{
    list_for_each (observer, device_observers(), struct device_observer, link) {
        int error = observer->started ? observer->started(observer->arg, device, why) : 0;

        if (error)
            return error;
        device->life->observers_started++;
    }
    return 0;
}

static void stop_observers(struct device *device)
{
    struct list *link = device_observers();

    for (size_t i = 0; i < device->life->observers_started; i++)
        link = link->next;
    for (; link != device_observers(); link = link->prev) {
        struct device_observer *observer = container_of(link, struct device_observer, link);

        if (observer->stopping)
            observer->stopping(observer->arg, device);
    }
    device->life->observers_started = 0;
}

/* Each wait in a stage has the command deadline. `leave` also undoes an `enter` that failed. */
static const struct stage {
    const char *name;
    int (*enter)(struct device *device, struct refusal *why);
    void (*leave)(struct device *device);
} stages[] = {
    {"establishing the hardware channel", start_channel, stop_channel},
    {"verifying the version", device_verify_version, NULL},
    {"listing the function's devices", device_find_functions, NULL},
    {"registering the Ethernet device", device_register_ethernet, device_deregister_ethernet},
    {"opening the port", device_open_port, NULL},
    {"registering the RDMA device", device_register_rdma, device_deregister_rdma},
    {"reading the capabilities", device_query_capabilities, NULL},
    {"creating the event queues", open_event_queues, close_event_queues},
    {"creating the RDMA adapter", create_adapter, destroy_adapter},
    {"configuring addresses", device_add_addresses, device_remove_addresses},
    {"starting its services", start_observers, stop_observers},
};

int device_bring_up(struct device *device, struct refusal *why)
{
    struct device_life *life = device->life;

    while (life->stages_entered < ARRAY_SIZE(stages)) {
        const struct stage *stage = &stages[life->stages_entered++];

        log_debug("%s: %s", device->name, stage->name);
        int error = stage->enter(device, why);

        if (error)
            return refuse(why, error, "%s failed while %s: %s", device->name, stage->name,
                          why->text);
    }
    return 0;
}

void device_tear_down(struct device *device)
{
    while (device->life->stages_entered) {
        const struct stage *stage = &stages[--device->life->stages_entered];

        if (stage->leave)
            stage->leave(device);
    }
}
