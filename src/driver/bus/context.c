/* Contexts: each owner's arena, and what the function is told about the owner. */
#include <errno.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sealed_file.h"
#include "bus/backend.h"

/* For the daemon's own queues and message buffers. A software adapter maps all of it. */
#define DAEMON_ARENA_SIZE (32ULL << 20)

static int make_arena(struct bus_context *context, uint64_t size)
{
    int fd = sealed_file_create("rnic-arena", size, NULL);

    if (fd < 0)
        return bus_fail(fd, "cannot make %" PRIu64 " bytes of memory for queues: %s", size,
                        strerror(-fd));
    context->grant.arena_fd = fd;
    context->grant.arena_size = size;
    if (ranges_add(&context->arena_offsets, 0, size - 1))
        return bus_fail(-ENOMEM, "no memory for an arena");
    return 0;
}

void context_free(struct bus_context *context)
{
    struct bus_grant *grant = &context->grant;

    list_for_each_safe (mapping, &context->mappings, struct mapping, link)
        mapping_free(mapping);
    arena_clear(&context->arena);
    if (grant->arena_fd >= 0)
        close(grant->arena_fd);
    /* Kernel VFIO's descriptors serve every context, and are the back end's. */
    if (grant->access == BUS_ACCESS_ENGINE && grant->doorbell_fd >= 0)
        close(grant->doorbell_fd);

    ranges_clear(&context->arena_offsets);
    list_remove(&context->link);
    free(context);
}

static void deliver_opening(struct bus_call *call)
{
    if (call->done)
        call->done(call->arg, call->error);
}

static int open_context(struct bus *bus, const struct bus_client *client, bus_done_fn *done,
                        void *arg, struct bus_context **result)
{
    int error = bus_check_running(bus);

    if (error)
        return error;
    struct bus_context *context = malloc(sizeof(*context));

    if (!context)
        return bus_fail_errno("cannot open a context");
    *context = (struct bus_context){
        .bus = bus,
        .call = {.bus = bus, .deliver = deliver_opening, .done = done, .arg = arg},
        .is_daemon = result == &bus->daemon,
        .grant = {.arena_fd = -1, .doorbell_fd = -1, .iommu_fd = -1},
        .doorbell_page = client->doorbell_page,
    };
    list_init(&context->mappings);
    list_append(&bus->contexts, &context->link);

    error = make_arena(context, client->arena_size);
    if (!error)
        error = bus->backend->attach(context, client);
    if (error) {
        context_free(context);
        return error;
    }
    *result = context;
    return 0;
}

int bus_context_open(struct bus *bus, const struct bus_client *client, bus_done_fn *done, void *arg,
                     struct bus_context **context)
{
    return open_context(bus, client, done, arg, context);
}

int context_open_daemon(struct bus *bus, bus_done_fn *done, void *arg)
{
    struct bus_client self = {.arena_size = DAEMON_ARENA_SIZE};

    return open_context(bus, &self, done, arg, &bus->daemon);
}

struct bus_context *bus_daemon_context(struct bus *bus)
{
    return bus->daemon;
}

const struct bus_grant *bus_context_grant(const struct bus_context *context)
{
    return &context->grant;
}

int bus_context_take_socket(struct bus_context *context)
{
    int fd = context->grant.doorbell_fd;

    if (context->grant.access != BUS_ACCESS_ENGINE)
        return -1;
    context->grant.doorbell_fd = -1;
    return fd;
}

void bus_context_keep_arena(struct bus_context *context)
{
    context->keeps_arena = true;
}

void context_finish_closing(struct bus_context *context)
{
    struct bus_call call = context->call;

    if (context->arena_iova && !call.error)
        ranges_give(&context->bus->iova, context->arena_iova, context->grant.arena_size);
    context_free(context);
    if (call.done)
        call.done(call.arg, call.error);
}

static void deliver_closing(struct bus_call *call)
{
    struct bus_context *context = container_of(call, struct bus_context, call);

    if (call->error == -ENODEV)
        call->error = 0; /* a function that has gone does no DMA */
    context->detached = true;
    if (list_is_empty(&context->mappings))
        context_finish_closing(context);
}

void bus_context_close(struct bus_context *context, bus_done_fn *done, void *arg)
{
    struct bus *bus = context->bus;

    list_for_each (mapping, &context->mappings, struct mapping, link)
        if (!mapping->releasing)
            bus_release(&mapping->seen, NULL, NULL);
    context->call =
        (struct bus_call){.bus = bus, .deliver = deliver_closing, .done = done, .arg = arg};

    int error = bus_check_running(bus);

    if (!error)
        error = bus->backend->detach(context);
    if (error)
        bus_call_end(&context->call, error);
}
