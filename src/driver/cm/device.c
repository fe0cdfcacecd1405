/* Joins the protocol agent to a device's QP1 and to the event loop. */
#include "cm/device.h"

#include "base/clock.h"
#include "base/log.h"
#include "cm/id.h"
#include "mana/queue.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#define TIMER_ACCURACY_US 10000
#define FAREWELL_MS 100
#define REPAIR_DELAY_MS 20

static struct list running = {&running, &running};

struct list *cm_devices(void)
{
    return &running;
}

struct cm_device *cm_device_of(const struct device *device)
{
    list_for_each (cm_device, &running, struct cm_device, link)
        if (cm_device->device == device)
            return cm_device;
    return NULL;
}

static uint64_t now_ns(struct cm_agent *agent UNUSED)
{
    return clock_now_ns();
}

static uint64_t random_bits(struct cm_agent *agent UNUSED)
{
    uint64_t bits;

    /* It fails only before the kernel has gathered entropy, early in a boot. */
    if (getrandom(&bits, sizeof(bits), GRND_NONBLOCK) != sizeof(bits))
        bits = clock_now_ns();
    return bits;
}

static void wake_at(struct cm_agent *agent, uint64_t time_ns)
{
    struct cm_device *cm_device = container_of(agent, struct cm_device, agent);

    sd_event_source_set_time(cm_device->timer, time_ns / NS_PER_US + 1);
    sd_event_source_set_enabled(cm_device->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *timer UNUSED, uint64_t due UNUSED, void *agent)
{
    cm_agent_expire(agent);
    return 0;
}

static void send_mad(struct cm_agent *agent, const struct cm_path *path, const uint8_t *mad)
{
    outbox_add(&container_of(agent, struct cm_device, agent)->outbox, path, mad);
}

static const struct cm_agent_ops agent_ops = {
    .now_ns = now_ns,
    .random = random_bits,
    .wake_at = wake_at,
    .send = send_mad,
    .request = id_take_request,
    .notify = id_take_notice,
};

static void on_received(struct gsi *gsi, const struct in6_addr *source,
                        const struct in6_addr *destination, const uint8_t *mad, size_t length)
{
    struct cm_device *cm_device = container_of(gsi, struct cm_device, gsi);

    cm_agent_receive(&cm_device->agent, source, destination, mad, length);
}

static void on_sent(struct gsi *gsi)
{
    outbox_flush(&container_of(gsi, struct cm_device, gsi)->outbox);
}

static void on_failed(struct gsi *gsi, uint32_t vendor_code);

static const struct gsi_events gsi_events = {on_received, on_sent, on_failed};

/* A send can fail by losing a race with its source address, and connections outlive that. */
static void repair(void *argument)
{
    struct cm_device *cm_device = argument;
    struct device *device = cm_device->device;
    struct refusal why;

    task_sleep(REPAIR_DELAY_MS);
    gsi_close(&cm_device->gsi);
    if (gsi_open(&cm_device->gsi, device, &gsi_events, &why))
        gdma_fail(&device->gdma, "%s", why.text);
    cm_device->repairing = false;
    outbox_flush(&cm_device->outbox);
    device_drop(device);
}

static void on_failed(struct gsi *gsi, uint32_t vendor_code)
{
    struct cm_device *cm_device = container_of(gsi, struct cm_device, gsi);
    struct device *device = cm_device->device;

    if (cm_device->repairing || device_hold(device, NULL))
        return;
    log_warning("%s: QP1 failed with code %#x, and is created again", device->name, vendor_code);
    cm_device->repairs++;
    cm_device->repairing = task_start(repair, cm_device) == 0;
    if (!cm_device->repairing) {
        gdma_fail(&device->gdma, "no memory to create QP1 again");
        device_drop(device);
    }
}

static void on_adapter_event(void *arg UNUSED, struct device *device, const void *entry)
{
    const struct mana_eqe *eqe = entry;
    struct cm_device *cm_device = cm_device_of(device);

    if (cm_device && MANA_GET(MANA_EQE_TYPE, eqe->info) == MANA_EQE_QP_FATAL &&
        eqe->data[0] == MANA_GSI_QPN)
        on_failed(&cm_device->gsi, 0);
}

static int add_timers(struct cm_device *cm_device)
{
    sd_event *loop;
    int error = sd_event_default(&loop);

    if (error < 0)
        return error;
    error = sd_event_add_time(loop, &cm_device->timer, CLOCK_MONOTONIC, UINT64_MAX,
                              TIMER_ACCURACY_US, on_timer, &cm_device->agent);
    if (error >= 0)
        error = waiting_room_open(&cm_device->waiting_room, loop, &cm_device->agent);
    sd_event_unref(loop);
    return MIN(error, 0);
}

static void release(struct cm_device *cm_device)
{
    gsi_close(&cm_device->gsi);
    outbox_clear(&cm_device->outbox);
    waiting_room_close(&cm_device->waiting_room);
    cm_agent_clear(&cm_device->agent);
    sd_event_source_disable_unref(cm_device->timer);
    free(cm_device);
}

static int on_started(void *arg UNUSED, struct device *device, struct refusal *why)
{
    struct cm_device *cm_device = calloc(1, sizeof(*cm_device));

    if (!cm_device)
        return refuse(why, -ENOMEM, "out of memory");
    cm_device->device = device;
    list_init(&cm_device->link);
    list_init(&cm_device->ids);
    cm_agent_init(&cm_device->agent, &agent_ops, device->node_guid);
    outbox_init(&cm_device->outbox, device, &cm_device->gsi);

    int error = add_timers(cm_device);

    error = error ? refuse(why, error, "cannot make a timer")
                  : gsi_open(&cm_device->gsi, device, &gsi_events, why);
    if (error)
        release(cm_device);
    else
        list_append(&running, &cm_device->link);
    return error;
}

static void on_leaving(void *arg UNUSED, struct device *device)
{
    struct cm_device *cm_device = cm_device_of(device);

    list_for_each_safe (id, &cm_device->ids, struct id, on_cm_device)
        id_lose_device(id);
    /* Each connection has just sent a disconnect, which its peer would otherwise never get. */
    for (unsigned waited = 0; waited < FAREWELL_MS; waited++) {
        if (device->gdma.broken || !cm_device->gsi.running || outbox_is_done(&cm_device->outbox))
            break;
        task_sleep(1);
    }
}

static void on_stopping(void *arg, struct device *device)
{
    struct cm_device *cm_device = cm_device_of(device);

    on_leaving(arg, device);
    list_remove(&cm_device->link);
    release(cm_device);
}

void cm_devices_observe(void)
{
    static struct device_observer observer = {
        .started = on_started,
        .leaving = on_leaving,
        .stopping = on_stopping,
        .adapter_event = on_adapter_event,
    };

    devices_observe(&observer);
}
