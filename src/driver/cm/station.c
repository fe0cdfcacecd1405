/* Joins the protocol agent to a device's QP1 and to the event loop. */
#include "cm/station.h"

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

struct list *stations(void)
{
    return &running;
}

struct station *station_of(const struct device *device)
{
    list_for_each (station, &running, struct station, link)
        if (station->device == device)
            return station;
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
    struct station *station = container_of(agent, struct station, agent);

    sd_event_source_set_time(station->timer, time_ns / NS_PER_US + 1);
    sd_event_source_set_enabled(station->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *timer UNUSED, uint64_t due UNUSED, void *agent)
{
    cm_agent_expire(agent);
    return 0;
}

static void send_mad(struct cm_agent *agent, const struct cm_path *path, const uint8_t *mad)
{
    outbox_add(&container_of(agent, struct station, agent)->outbox, path, mad);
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
    struct station *station = container_of(gsi, struct station, gsi);

    cm_agent_receive(&station->agent, source, destination, mad, length);
}

static void on_sent(struct gsi *gsi)
{
    outbox_flush(&container_of(gsi, struct station, gsi)->outbox);
}

static void on_failed(struct gsi *gsi, uint32_t vendor_code);

static const struct gsi_events gsi_events = {on_received, on_sent, on_failed};

/* A send can fail by losing a race with its source address, and connections outlive that. */
static void repair(void *argument)
{
    struct station *station = argument;
    struct device *device = station->device;
    struct refusal why;

    task_sleep(REPAIR_DELAY_MS);
    gsi_close(&station->gsi);
    if (gsi_open(&station->gsi, device, &gsi_events, &why))
        gdma_fail(&device->gdma, "%s", why.text);
    station->repairing = false;
    outbox_flush(&station->outbox);
    device_drop(device);
}

static void on_failed(struct gsi *gsi, uint32_t vendor_code)
{
    struct station *station = container_of(gsi, struct station, gsi);
    struct device *device = station->device;

    if (station->repairing || device_hold(device, NULL))
        return;
    log_warning("%s: QP1 failed with code %#x, and is created again", device->name, vendor_code);
    station->repairs++;
    station->repairing = task_start(repair, station) == 0;
    if (!station->repairing) {
        gdma_fail(&device->gdma, "no memory to create QP1 again");
        device_drop(device);
    }
}

static void on_adapter_event(void *arg UNUSED, struct device *device, const void *entry)
{
    const struct mana_eqe *eqe = entry;
    struct station *station = station_of(device);

    if (station && MANA_GET(MANA_EQE_TYPE, eqe->info) == MANA_EQE_QP_FATAL &&
        eqe->data[0] == MANA_GSI_QPN)
        on_failed(&station->gsi, 0);
}

static int add_timers(struct station *station)
{
    sd_event *loop;
    int error = sd_event_default(&loop);

    if (error < 0)
        return error;
    error = sd_event_add_time(loop, &station->timer, CLOCK_MONOTONIC, UINT64_MAX, TIMER_ACCURACY_US,
                              on_timer, &station->agent);
    if (error >= 0)
        error = waiting_room_open(&station->waiting_room, loop, &station->agent);
    sd_event_unref(loop);
    return MIN(error, 0);
}

static void release(struct station *station)
{
    gsi_close(&station->gsi);
    outbox_clear(&station->outbox);
    waiting_room_close(&station->waiting_room);
    cm_agent_clear(&station->agent);
    sd_event_source_disable_unref(station->timer);
    free(station);
}

static int on_started(void *arg UNUSED, struct device *device, struct refusal *why)
{
    struct station *station = calloc(1, sizeof(*station));

    if (!station)
        return refuse(why, -ENOMEM, "out of memory");
    station->device = device;
    list_init(&station->link);
    list_init(&station->ids);
    cm_agent_init(&station->agent, &agent_ops, device->node_guid);
    outbox_init(&station->outbox, device, &station->gsi);

    int error = add_timers(station);

    error = error ? refuse(why, error, "cannot make a timer")
                  : gsi_open(&station->gsi, device, &gsi_events, why);
    if (error)
        release(station);
    else
        list_append(&running, &station->link);
    return error;
}

static void on_leaving(void *arg UNUSED, struct device *device)
{
    struct station *station = station_of(device);

    list_for_each_safe (id, &station->ids, struct id, on_station)
        id_lose_device(id);
    /* Each connection has just sent a disconnect, which its peer would otherwise never get. */
    for (unsigned waited = 0; waited < FAREWELL_MS; waited++) {
        if (device->gdma.broken || !station->gsi.running || outbox_is_done(&station->outbox))
            break;
        task_sleep(1);
    }
}

static void on_stopping(void *arg, struct device *device)
{
    struct station *station = station_of(device);

    on_leaving(arg, device);
    list_remove(&station->link);
    release(station);
}

void stations_observe(void)
{
    static struct device_observer observer = {
        .started = on_started,
        .leaving = on_leaving,
        .stopping = on_stopping,
        .adapter_event = on_adapter_event,
    };

    devices_observe(&observer);
}
