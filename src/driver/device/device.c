/* The list of devices, and operators' requests to add, reset and delete them. */
#include "device/life.h"

#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

struct device_request {
    struct list link;
    device_done_fn *done;
    void *arg;
};

static struct net *network;
static struct list devices = {&devices, &devices};
static struct list observers = {&observers, &observers};
static uint32_t next_index;
static struct device_request closing; /* waits for the list to empty */
static bool closed;

void devices_open(struct net *net)
{
    network = net;
    closed = false;
}

struct net *devices_net(void)
{
    return network;
}

void devices_observe(struct device_observer *observer)
{
    list_append(&observers, &observer->link);
}

struct list *device_observers(void)
{
    return &observers;
}

void device_renew_index(struct device *device)
{
    device->index = next_index++;
}

void device_renew_ethernet_index(struct device *device)
{
    device->ethernet_index = next_index++;
}

void device_wake(struct device *device)
{
    task_signal(&device->life->wake, 0);
}

/* Returns false, having answered, if the request cannot be kept. */
static bool keep_request(struct list *requests, device_done_fn *done, void *arg)
{
    if (!done)
        return true;
    struct device_request *request = malloc(sizeof(*request));

    if (!request) {
        done(arg, -ENOMEM, "the daemon is out of memory");
        return false;
    }
    *request = (struct device_request){.done = done, .arg = arg};
    list_append(requests, &request->link);
    return true;
}

void device_answer(struct list *requests, int error, const char *reason)
{
    struct list answered;

    list_init(&answered);
    list_splice(&answered, requests);
    list_for_each_safe (request, &answered, struct device_request, link) {
        request->done(request->arg, error, reason);
        free(request);
    }
}

static void finish_closing(void)
{
    struct device_request request = closing;

    if (!request.done || !list_is_empty(&devices))
        return;
    closing.done = NULL;
    request.done(request.arg, 0, "");
}

void device_free(struct device *device, int error, const char *reason)
{
    struct device_life *life = device->life;

    list_remove(&device->link);
    net_port_close(device->port);
    map_clear(&device->qps);
    free(device);
    device_answer(&life->awaiting_start, error, reason);
    device_answer(&life->awaiting_deletion, 0, "");
    free(life);
    finish_closing();
}

static size_t text_size(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

/* The spec's strings follow the device in one allocation. */
static struct device *device_new(const struct device_spec *spec)
{
    struct device *device =
        calloc(1, sizeof(*device) + text_size(spec->name) + text_size(spec->netdev) +
                      text_size(spec->socket_path) + text_size(spec->pci_address));
    struct device_life *life = calloc(1, sizeof(*life));

    if (!device || !life) {
        free(device);
        free(life);
        return NULL;
    }
    const char **texts[] = {&device->spec.name, &device->spec.netdev, &device->spec.socket_path,
                            &device->spec.pci_address};
    char *room = (char *)(device + 1);

    device->spec = *spec;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        size_t size = text_size(*texts[i]);

        if (size)
            *texts[i] = memcpy(room, *texts[i], size);
        room += size;
    }
    device->name = device->spec.name;
    device_renew_index(device);
    device->life = life;
    list_init(&device->contexts);
    list_init(&life->awaiting_start);
    list_init(&life->awaiting_deletion);
    list_append(&devices, &device->link);
    return device;
}

bool device_names_ethernet(const char *link, const char *name)
{
    size_t length = strlen(link);

    return !strncmp(name, link, length) && !strcmp(name + length, DEVICE_ETHERNET_SUFFIX);
}

static int check_name(const struct device_spec *spec, struct refusal *why)
{
    const char *name = spec->name;
    size_t length = strlen(name);

    if (!length || length >= DEVICE_NAME_SIZE || strspn(name, NAME_CHARACTERS) != length ||
        name[0] == '.' || name[0] == '-')
        return refuse(why, -EINVAL,
                      "a device cannot be named '%.64s': use 1 to %d letters, digits, '_', '-' or "
                      "'.', starting with neither of the last two",
                      name, DEVICE_NAME_SIZE - 1);
    list_for_each (device, &devices, struct device, link) {
        if (!strcmp(device->name, name))
            return refuse(why, -EEXIST, "there is already a device named %s", name);
        if ((device->spec.type == BUS_VFIO && device_names_ethernet(device->name, name)) ||
            (spec->type == BUS_VFIO && device_names_ethernet(name, device->name)))
            return refuse(why, -EEXIST,
                          "%s and %s cannot both exist: a function's raw Ethernet device has its "
                          "link's name and '" DEVICE_ETHERNET_SUFFIX "'",
                          name, device->name);
    }
    return 0;
}

void device_add(const struct device_spec *spec, device_done_fn *done, void *arg)
{
    struct refusal why;
    struct device *device = NULL;
    int error =
        closed ? refuse(&why, -ESHUTDOWN, "the daemon is stopping") : check_name(spec, &why);

    if (!error && !(device = device_new(spec)))
        error = refuse_no_memory(&why);
    if (error) {
        if (done)
            done(arg, error, why.text);
        return;
    }
    if (!keep_request(&device->life->awaiting_start, done, arg) || task_start(device_live, device))
        device_free(device, -ENOMEM, "the daemon is out of memory");
}

void device_delete(struct device *device, device_done_fn *done, void *arg)
{
    if (!keep_request(&device->life->awaiting_deletion, done, arg))
        return;
    device->life->deleting = true;
    device->state = DEVICE_DELETING;
    device_wake(device);
}

void device_reset(struct device *device, device_done_fn *done, void *arg)
{
    if (!keep_request(&device->life->awaiting_start, done, arg))
        return;
    device->life->resetting = true;
    if (device_function_is_up(device))
        device->state = DEVICE_RESTARTING;
    device_wake(device);
}

void devices_close(device_done_fn *done, void *arg)
{
    closed = true;
    closing = (struct device_request){.done = done, .arg = arg};
    list_for_each (device, &devices, struct device, link)
        device_delete(device, NULL, NULL);
    finish_closing();
}

bool devices_are_closed(void)
{
    return closed;
}

void device_set_netns(struct device *device, uint64_t netns)
{
    device->netns = netns;
}

bool device_is_visible(const struct device *device, uint64_t netns)
{
    return !device->netns || device->netns == netns;
}

struct device *device_next(const struct device *device)
{
    for (struct list *link = device ? device->link.next : devices.next; link != &devices;
         link = link->next) {
        struct device *next = container_of(link, struct device, link);

        if (next->state != DEVICE_STARTING && next->state != DEVICE_DELETING)
            return next;
    }
    return NULL;
}

struct device *device_find(const char *name)
{
    struct device *device = device_next(NULL);

    while (device && strcmp(device->name, name) != 0)
        device = device_next(device);
    return device;
}

const char *device_state_name(enum device_state state)
{
    static const char *const names[] = {
        [DEVICE_STARTING] = "starting",     [DEVICE_RUNNING] = "running",
        [DEVICE_RESTARTING] = "restarting", [DEVICE_FAILED] = "failed",
        [DEVICE_DELETING] = "deleting",     [DEVICE_SUSPENDED] = "suspended",
        [DEVICE_WAITING] = "waiting",       [DEVICE_ETHERNET_ONLY] = "ethernet-only",
    };

    return names[state];
}

static int hold(struct device *device, bool usable, struct refusal *why)
{
    if (!usable)
        return refuse(why, -ENODEV, "%s is not running (%s)%s%s", device->name,
                      device_state_name(device->state), device->failure.text[0] ? ": " : "",
                      device->failure.text);
    if (!device->life->holds++)
        device->life->unheld = (struct task_event){0};
    return 0;
}

int device_hold(struct device *device, struct refusal *why)
{
    return hold(device, device->state == DEVICE_RUNNING, why);
}

int device_hold_function(struct device *device, struct refusal *why)
{
    return hold(device, device_function_is_up(device), why);
}

void device_drop(struct device *device)
{
    if (!--device->life->holds)
        task_signal(&device->life->unheld, 0);
}
