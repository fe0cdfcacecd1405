/* Bring-up as tables of named stages in Linux's order, and teardown as their mirror. */
#include "device/life.h"

#include "base/log.h"
#include "device/vport.h"
#include "gdma/command.h"
#include "gdma/eq.h"
#include "gdma/vectors.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"

/* Room for several events from each of 10,000 queue pairs that fail together. */
#define EXTENDED_EVENTS_BYTES (1u << 20)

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

static void on_events_lost(void *owner)
{
    list_for_each (observer, device_observers(), struct device_observer, link)
        if (observer->completion_events_lost)
            observer->completion_events_lost(observer->arg, owner);
}

/* One EQ for the CQs of all the channels that have no vector. */
static int open_shared_eq(struct device *device, struct gdma_queue *eq,
                          const struct gdma_device *user, struct refusal *why)
{
    struct eq_layout layout = {user, .size = MANA_EQ_SIZE, .vector = VECTOR_SHARED};
    int error = eq_open(&device->gdma, eq, layout, on_event, device, why);

    eq->overflowed = on_events_lost;
    return error;
}

/* Only the software adapter is known to carry RoCE with no vPort, and then has no other use for
 * one. */
static int open_vports(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;

    if (gdma->ordered && !bus_info(gdma->bus)->client_maps)
        return 0;
    int error = open_shared_eq(device, &device->ethernet_completions, &gdma->ethernet, why);

    return error || !gdma->rdma.id.type ? error : vport_keep(device, &device->vports[0], why);
}

static void close_vports(struct device *device)
{
    vport_let_go(device, &device->vports[0]);
    eq_close(&device->ethernet_completions);
}

static int open_event_queues(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    struct eq_layout fatal = {
        &gdma->rdma, .size = device->capabilities.extended ? EXTENDED_EVENTS_BYTES : MANA_EQ_SIZE,
        .vector = VECTOR_DAEMON};
    int error = eq_open(gdma, &device->events, fatal, on_event, device, why);

    return error ? error : open_shared_eq(device, &device->completions, &gdma->rdma, why);
}

static void close_event_queues(struct device *device)
{
    eq_close(&device->completions);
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

static bool is_of_layer(const struct device_observer *observer, enum device_layer layer)
{
    return observer->of_function == (layer == LAYER_FUNCTION);
}

static int start_observers(struct device *device, enum device_layer layer, struct refusal *why)
{
    list_for_each (observer, device_observers(), struct device_observer, link) {
        int error = is_of_layer(observer, layer) && observer->started
                        ? observer->started(observer->arg, device, why)
                        : 0;

        if (error)
            return error;
        device->life->observers_passed[layer]++;
    }
    return 0;
}

static void stop_observers(struct device *device, enum device_layer layer)
{
    struct list *link = device_observers();

    for (size_t i = 0; i < device->life->observers_passed[layer]; i++)
        link = link->next;
    for (; link != device_observers(); link = link->prev) {
        struct device_observer *observer = container_of(link, struct device_observer, link);

        if (is_of_layer(observer, layer) && observer->stopping)
            observer->stopping(observer->arg, device);
    }
    device->life->observers_passed[layer] = 0;
}

/* Each wait in a stage has the command deadline. `leave` also undoes an `enter` that failed. */
struct stage {
    const char *name;
    int (*enter)(struct device *device, struct refusal *why);
    void (*leave)(struct device *device);
};

static const struct stage *const stages[LAYERS] = {
    [LAYER_FUNCTION] =
        (const struct stage[]){
            {"establishing the hardware channel", start_channel, stop_channel},
            {"verifying the version", device_verify_version, NULL},
            {"listing the function's devices", device_find_functions, NULL},
            {"registering the Ethernet device", device_register_ethernet,
             device_deregister_ethernet},
            {"opening the port", device_open_port, NULL},
            {"registering the RDMA device", device_register_rdma, device_deregister_rdma},
            {"setting up the virtual port", open_vports, close_vports},
            {0},
        },
    [LAYER_RDMA] =
        (const struct stage[]){
            {"reading the capabilities", device_query_capabilities, NULL},
            {"creating the event queues", open_event_queues, close_event_queues},
            {"creating the RDMA adapter", create_adapter, destroy_adapter},
            {"configuring addresses", device_add_addresses, device_remove_addresses},
            {0},
        },
};

int device_bring_up(struct device *device, enum device_layer layer, struct refusal *why)
{
    const char *doing = NULL;
    int error = 0;

    for (const struct stage *stage = stages[layer]; !error && stage->name; stage++) {
        device->life->stages_entered[layer]++;
        doing = stage->name;
        log_debug("%s: %s", device->name, doing);
        error = stage->enter(device, why);
    }
    if (!error) {
        doing = "starting its services";
        error = start_observers(device, layer, why);
    }
    return error ? refuse(why, error, "%s failed while %s: %s", device->name, doing, why->text) : 0;
}

void device_tear_down(struct device *device, enum device_layer layer)
{
    stop_observers(device, layer);
    while (device->life->stages_entered[layer]) {
        const struct stage *stage = &stages[layer][--device->life->stages_entered[layer]];

        if (stage->leave)
            stage->leave(device);
    }
}
