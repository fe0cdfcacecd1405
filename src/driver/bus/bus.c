/* A bus's life, and the delivery of its calls' outcomes from the event loop. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bus/backend.h"

void bus_call_record(struct bus_call *call, int error)
{
    if (!error || call->error)
        return;
    call->error = error;
    call->reason = strdup(bus_reason());
}

void bus_call_queue(struct bus_call *call)
{
    list_append(&call->bus->ended, &call->link);
    sd_event_source_set_enabled(call->bus->delivery, SD_EVENT_ONESHOT);
}

void bus_call_end(struct bus_call *call, int error)
{
    bus_call_record(call, error);
    bus_call_queue(call);
}

static void deliver_first(struct bus *bus)
{
    struct bus_call *call = list_first(&bus->ended, struct bus_call, link);

    list_remove(&call->link);
    if (call->error)
        bus_fail(0, "%s", call->reason ? call->reason : strerror(-call->error));
    free(call->reason);
    call->reason = NULL;
    call->deliver(call);
}

void bus_hasten(struct bus *bus, const void *arg)
{
    const struct bus_call *call = list_first(&bus->ended, struct bus_call, link);

    if (call && call->arg == arg)
        deliver_first(bus);
}

static void destroy(struct bus *bus)
{
    list_for_each_safe (context, &bus->contexts, struct bus_context, link)
        context_free(context);
    bus->backend->destroy(bus);
    ranges_clear(&bus->iova);
    sd_event_source_disable_unref(bus->delivery);
    sd_event_unref(bus->loop);
    free(bus);
}

static int on_delivery(sd_event_source *source, void *arg)
{
    /* A callback may make a call that ends at once, so a turn is bounded to let other work in. */
    enum {
        CALLS_PER_TURN = 256
    };
    struct bus *bus = arg;

    for (int i = 0; i < CALLS_PER_TURN && !list_is_empty(&bus->ended); i++)
        deliver_first(bus);
    if (!list_is_empty(&bus->ended))
        return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
    if (bus->state == BUS_CLOSED) {
        struct bus_call closing = bus->closing;

        destroy(bus);
        if (closing.done)
            closing.done(closing.arg, 0);
    }
    return 0;
}

static void finish_opening(void *arg, int error)
{
    struct bus *bus = arg;

    if (bus->state >= BUS_CLOSING)
        return;
    if (error)
        bus->state = BUS_LOST;
    else
        bus->announced = true;
    bus->events.opened(bus->arg, error);
}

static void deliver_opening(struct bus_call *call)
{
    struct bus *bus = call->bus;
    int error = call->error;

    if (!error && bus->state == BUS_OPENING)
        bus->state = BUS_RUNNING;
    if (!error)
        error = context_open_daemon(bus, finish_opening, bus);
    if (error)
        finish_opening(bus, error);
}

static void deliver_loss(struct bus_call *call)
{
    struct bus *bus = call->bus;
    char *reason = strdup(bus_reason()); /* the callback's own calls will change it */

    if (bus->state == BUS_LOST && bus->announced && bus->events.lost)
        bus->events.lost(bus->arg, reason ? reason : "the function has gone");
    free(reason);
}

void bus_report_lost(struct bus *bus)
{
    if (bus->state >= BUS_LOST)
        return;
    bus->state = BUS_LOST;
    bus_call_end(&bus->loss, -ENODEV);
}

int bus_check_running(const struct bus *bus)
{
    if (bus->state == BUS_RUNNING)
        return 0;
    return bus_fail(-ENODEV, "the function %s",
                    bus->state == BUS_OPENING ? "is not open yet" : "has gone");
}

int bus_open(sd_event *loop, const struct bus_config *config, const struct bus_events *events,
             void *arg, struct bus **opened)
{
    const struct bus_backend *backend =
        config->type == BUS_VFIO ? &bus_vfio_backend : &bus_vfio_user_backend;
    struct bus *bus = calloc(1, backend->size);

    if (!bus)
        return bus_fail_errno("cannot open the function");
    int error = sd_event_add_defer(loop, &bus->delivery, on_delivery, bus);

    if (error < 0) {
        free(bus);
        return bus_fail(error, "cannot open the function: %s", strerror(-error));
    }
    bus->backend = backend;
    bus->loop = sd_event_ref(loop);
    bus->events = *events;
    bus->arg = arg;
    bus->opening = (struct bus_call){.bus = bus, .deliver = deliver_opening};
    bus->loss = (struct bus_call){.bus = bus, .deliver = deliver_loss};
    list_init(&bus->ended);
    list_init(&bus->contexts);

    error = backend->open(&bus->opening, config);
    if (error) {
        destroy(bus);
        return error;
    }
    *opened = bus;
    return 0;
}

void bus_close(struct bus *bus, bus_done_fn *done, void *arg)
{
    bus->closing = (struct bus_call){.done = done, .arg = arg};
    bus->state = BUS_CLOSING;
    bus->backend->close(bus);
    while (!list_is_empty(&bus->ended))
        deliver_first(bus);
}

void bus_report_closed(struct bus *bus)
{
    bus->state = BUS_CLOSED;
    sd_event_source_set_enabled(bus->delivery, SD_EVENT_ONESHOT);
}

const struct bus_info *bus_info(const struct bus *bus)
{
    return &bus->info;
}
