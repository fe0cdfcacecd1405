/* Remembers who set each fault, so that it can be taken back. */
#include "run/injection.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "run/layers.h"
#include "task/task.h"

struct exchange {
    struct task_event done;
    json_t *reply;
    struct refusal *why;
};

static struct task_lock lock; /* over a request and the change that it makes */

static void on_reply(void *arg, int error, json_t *reply)
{
    struct exchange *exchange = arg;
    const char *message = "the adapter refused";
    int number = 0;

    if (error) {
        refusal_set(exchange->why, "%s", bus_reason());
    } else if (json_object_get(reply, "error")) {
        json_unpack(reply, "{s{s?i s?s}}", "error", "errno", &number, "message", &message);
        error = refuse(exchange->why, number > 0 ? -number : -EIO, "%s", message);
    } else {
        exchange->reply = json_incref(reply);
    }
    task_signal(&exchange->done, error);
}

static int control(struct device *device, const json_t *request, json_t **reply,
                   struct refusal *why)
{
    struct exchange exchange = {.why = why};
    int error = bus_control(device->gdma.bus, request, -1, on_reply, &exchange);

    if (error)
        return refuse(why, error, "%s", bus_reason());
    error = task_wait(&exchange.done);
    *reply = exchange.reply;
    return error;
}

static void free_layer(struct layer *layer)
{
    list_remove(&layer->link);
    json_decref(layer->packets);
    json_decref(layer->undo);
    free(layer);
}

/* Returns the run's layer, as the latest, or NULL without memory. */
static struct layer *raise_layer(const struct device *device, uint64_t run)
{
    struct layer *found = NULL;

    list_for_each (layer, &fault_layers, struct layer, link)
        if (layer_is_on(layer, device) && layer->run == run)
            found = layer;
    if (found) {
        list_remove(&found->link);
    } else if ((found = calloc(1, sizeof(*found)))) {
        snprintf(found->device, sizeof(found->device), "%s", device->name);
        found->adapter = bus_info(device->gdma.bus)->adapter_pid;
        found->run = run;
        found->packets = json_object();
        found->undo = json_object();
    } else {
        return NULL;
    }
    list_append(&fault_layers, &found->link);
    return found;
}

static void note_packets(struct layer *own, const struct device *device, json_t *request)
{
    if (json_is_true(json_object_get(request, "clear")))
        list_for_each (layer, &fault_layers, struct layer, link)
            if (layer_is_on(layer, device))
                json_object_clear(layer->packets);
    json_object_update(own->packets, request);
    json_object_del(own->packets, "clear");
}

/* The PF has one state of each kind, which belongs to whoever set it last. */
static void note_pf(struct layer *own, const struct device *device, const json_t *request)
{
    static const struct {
        const char *member, *fault, *cure; /* with no `fault`, any value is one */
    } lasting[] = {
        {"reply", NULL, "none"},
        {"event", "link-down", "link-up"},
        {"event", "rdma-suspend", "rdma-resume"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(lasting); i++) {
        const char *value = json_string_value(json_object_get(request, lasting[i].member));
        bool cures = value && !strcasecmp(value, lasting[i].cure);

        if (!value || (!cures && lasting[i].fault && strcasecmp(value, lasting[i].fault) != 0))
            continue;
        list_for_each (layer, &fault_layers, struct layer, link)
            if (layer_is_on(layer, device))
                json_object_del(layer->undo, lasting[i].cure);
        if (!cures)
            json_object_set_new(
                own->undo, lasting[i].cure,
                json_pack("{ss ss}", "command", "fault-pf", lasting[i].member, lasting[i].cure));
    }
}

static int send_and_note(struct device *device, json_t *request, uint64_t run, json_t **reply,
                         struct refusal *why)
{
    if (!bus_info(device->gdma.bus)->has_control)
        return refuse(why, -EOPNOTSUPP,
                      "%s is a PCI function, and only a software adapter can do this",
                      device->name);
    if (json_object_size(request) == 1) /* a question */
        return control(device, request, reply, why);
    struct layer *own = raise_layer(device, run);
    int error = own ? control(device, request, reply, why) : refuse_no_memory(why);

    if (error)
        return error;
    if (strcmp(json_string_value(json_object_get(request, "command")), "fault") == 0)
        note_packets(own, device, request);
    else
        note_pf(own, device, request);
    return 0;
}

int injection_send(const char *name, json_t *request, uint64_t run, json_t **reply,
                   struct refusal *why)
{
    task_lock(&lock);
    struct device *device = device_find(name);
    int error =
        device ? device_hold_function(device, why) : refuse(why, -ENODEV, "%s has gone", name);

    if (!error) {
        error = send_and_note(device, request, run, reply, why);
        device_drop(device);
    }
    task_unlock(&lock);
    return error;
}

/* Forgets the device's layers that have ended, and has its adapter follow. Waits. */
static void settle(struct device *device)
{
    json_t *requests = json_object(), *request;
    const char *name;

    list_for_each_safe (layer, &fault_layers, struct layer, link) {
        if (strcmp(layer->device, device->name) != 0 ||
            (layer_is_on(layer, device) && !layer->ended))
            continue;
        if (layer_is_on(layer, device)) {
            json_object_update(requests, layer->undo);
            if (json_object_size(layer->packets))
                json_object_set_new(requests, "packets", layers_remaining(device));
        }
        free_layer(layer);
    }
    json_object_foreach (requests, name, request) {
        json_t *reply = NULL;
        struct refusal why;

        if (control(device, request, &reply, &why))
            log_warning("%s: cannot end a run's fault: %s", device->name, why.text);
        json_decref(reply);
    }
    json_decref(requests);
}

/* A device that is not running is settled when it next starts. */
static void settle_all(UNUSED void *arg)
{
    task_lock(&lock);
    for (struct device *device = device_next(NULL); device; device = device_next(device)) {
        if (device_hold_function(device, NULL))
            continue;
        settle(device);
        device_drop(device);
    }
    list_for_each_safe (layer, &fault_layers, struct layer, link)
        if (!device_find(layer->device))
            free_layer(layer);
    task_unlock(&lock);
}

static bool mark_ended(uint64_t run)
{
    bool any = false;

    list_for_each (layer, &fault_layers, struct layer, link) {
        if (layer->run == run)
            any = layer->ended = true;
    }
    return any;
}

void injection_withdraw(uint64_t run)
{
    if (mark_ended(run))
        settle_all(NULL);
}

void injection_withdraw_soon(uint64_t run)
{
    if (mark_ended(run) && task_start(settle_all, NULL))
        log_warning("no memory to end a run's faults; 'rnicctl fault DEV clear' does it");
}

/* It needs no lock, since whoever has that cannot hold this device. */
static int on_started(UNUSED void *arg, struct device *device, UNUSED struct refusal *why)
{
    settle(device);
    return 0;
}

void injection_start(void)
{
    static struct device_observer observer = {.started = on_started};

    devices_observe(&observer);
}

void injection_stop(void)
{
    list_for_each_safe (layer, &fault_layers, struct layer, link)
        free_layer(layer);
}
