/* Gives a vfio-user adapter the daemon's arena and the contexts, but no client's memory. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bus/vfio_user/client.h"

#include "extension/vfio_user.h"

static struct bus_context *context_of(void *call)
{
    return container_of(call, struct bus_context, call);
}

static void on_arena_mapped(void *arg, const struct user_reply *reply)
{
    context_of(arg)->arena_mapped = user_part_succeeded(arg, reply, "map a context's queues");
    user_part_done(arg);
}

static int reserve_arena(struct bus_context *context)
{
    if (ranges_take(&context->bus->iova, context->grant.arena_size, &context->arena_iova))
        return bus_fail(-ENOMEM, "no bus addresses are left for another context");
    return 0;
}

static int map_arena(struct bus_context *context)
{
    struct vfio_user_dma_map map = {
        .argsz = sizeof(map),
        .flags = VFIO_USER_DMA_READABLE | VFIO_USER_DMA_WRITABLE | VFIO_USER_DMA_MMAP,
        .address = context->arena_iova,
        .size = context->grant.arena_size,
    };

    return user_send_part(&context->call,
                          &(struct user_request){VFIO_USER_DMA_MAP,
                                                 &map,
                                                 sizeof(map),
                                                 {.fd = {context->grant.arena_fd}, .count = 1},
                                                 .on_reply = on_arena_mapped});
}

static void on_attached(void *arg, const struct user_reply *reply)
{
    context_of(arg)->attached = user_part_succeeded(arg, reply, "attach a context");
    user_part_done(arg);
}

static int attach_client(struct bus_context *context, const struct bus_client *client)
{
    struct user_bus *user = user_bus_of(context->bus);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return bus_fail_errno("cannot make a context's socket to the adapter");
    if (!++user->last_context)
        user->last_context++;
    context->id = user->last_context;
    context->grant.doorbell_fd = ends[1];
    struct ext_attach_context attach = {.context = context->id,
                                        .doorbell_page = client->doorbell_page,
                                        .user = client->user,
                                        .process = (uint32_t)client->pid,
                                        .trusted = client->is_trusted};
    int error = user_send_part(&context->call, &(struct user_request){EXT_VFIO_USER_ATTACH_CONTEXT,
                                                                      &attach,
                                                                      sizeof(attach),
                                                                      {.fd = {ends[0]}, .count = 1},
                                                                      .on_reply = on_attached});

    close(ends[0]);
    return error;
}

int user_attach(struct bus_context *context, const struct bus_client *client)
{
    int error = reserve_arena(context);

    context->grant.access = BUS_ACCESS_ENGINE;
    if (error)
        return error;
    /* The daemon rings the BAR and has only its arena, so it needs no more than plain vfio-user. */
    error = context->is_daemon ? map_arena(context) : attach_client(context, client);
    if (error)
        ranges_give(&context->bus->iova, context->arena_iova, context->grant.arena_size);
    return error;
}

static void on_unmapped(void *arg, const struct user_reply *reply)
{
    user_part_succeeded(arg, reply, "unmap memory");
    user_part_done(arg);
}

static int unmap(struct bus_call *call, uint64_t iova, uint64_t size)
{
    struct vfio_user_dma_unmap range = {.argsz = sizeof(range), .address = iova, .size = size};

    return user_send_part(call, &(struct user_request){VFIO_USER_DMA_UNMAP, &range, sizeof(range),
                                                       .on_reply = on_unmapped});
}

static void on_detached(void *arg, const struct user_reply *reply)
{
    user_part_succeeded(arg, reply, "detach a context");
    user_part_done(arg);
}

int user_detach(struct bus_context *context)
{
    struct bus_call *call = &context->call;
    struct ext_detach_context detach = {.context = context->id};

    if (context->arena_mapped)
        bus_call_record(call, unmap(call, context->arena_iova, context->grant.arena_size));
    if (context->attached)
        user_send_next_part(call, &(struct user_request){EXT_VFIO_USER_DETACH_CONTEXT, &detach,
                                                         sizeof(detach), .on_reply = on_detached});
    if (!call->replies_due)
        bus_call_queue(call);
    return 0;
}

/* A client's engines reach its memory where it is. */
int user_leave_in_place(struct mapping *mapping)
{
    bus_call_end(&mapping->call, 0);
    return 0;
}
