/* Opens and closes contexts: a doorbell page, an arena and an event socket. */
#include "gdma/command.h"
#include "mana/gdma_commands.h"
#include "mana/registers.h"
#include "rdma/event_socket.h"
#include "rdma/private.h"
#include "rdma/slabs.h"
#include "rdma/usage.h"
#include "service/json.h"
#include "service/monitor.h"
#include "service/service.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Address space only. It holds 10,000 queue pairs of 1 MiB, or the largest CQ many times over. */
#define ARENA_BYTES (16ULL << 30)

struct context *context_new(const struct client_identity *owner)
{
    static uint32_t last_number;
    struct context *context = calloc(1, sizeof(*context));
    struct usage *usage = context ? usage_get(owner->uid) : NULL;

    if (!usage) {
        free(context);
        return NULL;
    }
    context->number = ++last_number;
    context->owner = *owner;
    context->owner.pidfd = -1; /* the client's, which may go first */
    context->usage = usage;
    context->references = 1;
    list_init(&context->link);
    list_init(&context->slabs);
    for (size_t kind = 0; kind < OBJECT_KINDS; kind++)
        list_init(&context->objects[kind]);
    return context;
}

void context_put(struct context *context)
{
    if (--context->references)
        return;
    usage_put(context->usage);
    free(context);
}

static void announce(const struct context *context, const char *change)
{
    const struct client_identity *owner = &context->owner;

    monitor_publish("client", context->device->name,
                    json_pack("{si so ss}", "pid", owner->pid, "command", json_text(owner->command),
                              "change", change),
                    "%s (pid %d) %s %s", owner->command, owner->pid, change, context->device->name);
}

static int allocate_doorbell(struct context *context, struct refusal *why)
{
    struct gdma *gdma = &context->device->gdma;
    struct mana_allocate_doorbell_request request = {
        .resource = MANA_RESOURCE_DOORBELL_PAGE,
        .count = 1,
        .alignment = (uint32_t)sysconf(_SC_PAGESIZE) / MANA_PAGE_SIZE,
    };
    struct mana_allocate_doorbell_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_ALLOCATE_DOORBELL, &request, &response, why);

    if (error)
        return error;
    context->has_doorbell = true;
    context->doorbell_page = response.doorbell;
    return gdma_check_doorbell(gdma, response.doorbell, why);
}

static void free_doorbell(struct context *context)
{
    struct mana_free_doorbell_request request = {
        .resource = MANA_RESOURCE_DOORBELL_PAGE,
        .count = 1,
        .doorbell = context->doorbell_page,
    };

    if (context->has_doorbell)
        GDMA_DESTROY(&context->device->gdma, MANA_CMD_FREE_DOORBELL, &request);
    context->has_doorbell = false;
}

static int join_bus(struct context *context, struct refusal *why)
{
    struct gdma *gdma = &context->device->gdma;
    struct bus_outcome outcome = {.why = why};
    struct bus_client client = {
        .pid = context->owner.pid,
        .user = context->owner.uid,
        .is_trusted = service_belongs_to(context->owner.uid),
        .doorbell_page = context->doorbell_page,
        .doorbell_offset = gdma_doorbell_offset(gdma, context->doorbell_page),
        .arena_size = ARENA_BYTES,
    };

    return gdma_await_bus(
        gdma, bus_context_open(gdma->bus, &client, gdma_bus_done, &outcome, &context->bus),
        &outcome);
}

static void leave_bus(struct context *context)
{
    struct task_event left = {0};

    if (!context->bus)
        return;
    bus_context_close(context->bus, task_signal_callback, &left);
    context->bus = NULL;
    task_wait(&left);
}

static int open_events(struct context *context, struct refusal *why)
{
    int fd = event_socket_open(&context->events);

    return fd < 0 ? refuse(why, fd, "the daemon cannot make an event socket: %s", strerror(-fd))
                  : fd;
}

int context_open(struct context *context, struct device *device, struct refusal *why)
{
    int result = (context->ethernet ? device_hold_function : device_hold)(device, why);

    if (result)
        return result;
    result = usage_charge(context->usage, USAGE_CONTEXTS, 1, why);
    if (!result) {
        /* From here the device waits for the context's lock before it stops. */
        context->device = device;
        context->references++;
        list_append(&device->contexts, &context->link);
        announce(context, "opened");
    }
    device_drop(device);
    if (!result)
        result = allocate_doorbell(context, why);
    if (!result)
        result = join_bus(context, why);
    if (!result)
        result = open_events(context, why);
    if (result < 0)
        context_close(context);
    return result;
}

void context_close(struct context *context)
{
    if (!context->device)
        return;
    /* The program outlives its device, and has yet to poll what finished before that stopped. */
    if (context->bus && (context->evicted || context->device->gdma.broken))
        bus_context_keep_arena(context->bus);
    for (size_t kind = 0; kind < OBJECT_KINDS; kind++)
        while (!list_is_empty(&context->objects[kind]))
            object_release(list_first(&context->objects[kind], struct object, link));
    map_clear(&context->handles);
    slabs_clear(context);
    leave_bus(context);
    free_doorbell(context);
    event_socket_close(context->events);
    context->events = NULL;
    announce(context, "closed");
    usage_credit(context->usage, USAGE_CONTEXTS, 1);
    list_remove(&context->link);
    context->device = NULL;
    context->references--; /* the device's; the caller has one too */
}
