/* Gives a vfio-user adapter its contexts, their arenas, and the ranges that they register. */
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bus/vfio_user/client.h"
#include "extension/doorbell_slots.h"
#include "extension/vfio_user.h"

static struct bus_context *context_of(void *call)
{
    return container_of(call, struct bus_context, call);
}

static void on_arena_mapped(void *arg, const struct reply *reply)
{
    context_of(arg)->arena_mapped = user_part_succeeded(arg, reply, "map a context's queues");
    user_part_done(arg);
}

static int map_arena(struct bus_context *context)
{
    uint64_t size = context->grant.arena_size;
    uint64_t iova;

    if (ranges_take(&context->bus->iova, size, &iova))
        return bus_fail(-ENOMEM, "no bus addresses are left for another context");
    struct vfio_user_dma_map map = {
        .argsz = sizeof(map),
        .flags = VFIO_USER_DMA_READABLE | VFIO_USER_DMA_WRITABLE | VFIO_USER_DMA_MMAP,
        .address = iova,
        .size = size,
    };
    int error = user_send_part(&context->call, &(struct request){VFIO_USER_DMA_MAP,
                                                                 &map,
                                                                 sizeof(map),
                                                                 {{context->grant.arena_fd}, 1},
                                                                 .on_reply = on_arena_mapped});

    if (error)
        ranges_give(&context->bus->iova, iova, size);
    else
        context->arena_iova = iova;
    return error;
}

static int make_doorbells(struct bus_grant *grant)
{
    grant->doorbell_size =
        align_up(sizeof(struct ext_doorbell_slots), (uint64_t)sysconf(_SC_PAGESIZE));
    grant->doorbell_fd = bus_make_memfd("rnic-doorbells", grant->doorbell_size);
    if (grant->doorbell_fd < 0)
        return grant->doorbell_fd;
    grant->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return grant->wake_fd < 0 ? bus_fail_errno("cannot make a context's eventfd") : 0;
}

static void on_attached(void *arg, const struct reply *reply)
{
    context_of(arg)->attached = user_part_succeeded(arg, reply, "attach a context");
    user_part_done(arg);
}

static int attach_client(struct bus_context *context, const struct bus_client *client)
{
    struct user_bus *user = user_bus_of(context->bus);
    struct bus_grant *grant = &context->grant;
    bool by_pid = client->memory_fd < 0;
    int memory = by_pid ? (int)syscall(SYS_pidfd_open, client->pid, 0) : client->memory_fd;

    if (memory < 0)
        return bus_fail_errno("cannot follow process %d", client->pid);
    if (!++user->last_context)
        user->last_context++;
    context->id = user->last_context;
    grant->adapter_pid = by_pid ? user->bus.info.adapter_pid : 0;

    struct ext_attach_context attach = {
        .context = context->id,
        .doorbell_page = client->doorbell_page,
        .route = by_pid ? EXT_MEMORY_PID : EXT_MEMORY_DESCRIPTOR,
        .pid = (uint32_t)client->pid,
    };
    int error = user_send_part(&context->call,
                               &(struct request){EXT_VFIO_USER_ATTACH_CONTEXT,
                                                 &attach,
                                                 sizeof(attach),
                                                 {{grant->doorbell_fd, grant->wake_fd, memory}, 3},
                                                 .on_reply = on_attached});

    if (by_pid)
        close(memory);
    return error;
}

int user_attach(struct bus_context *context, const struct bus_client *client)
{
    context->grant.access = BUS_ACCESS_SLOTS;
    /* The daemon rings the BAR and has only its arena, so it needs no more than plain vfio-user. */
    if (context->is_daemon)
        return map_arena(context);
    int error = make_doorbells(&context->grant);

    if (!error)
        error = attach_client(context, client);
    if (!error)
        bus_call_record(&context->call, map_arena(context));
    return error;
}

static void on_unmapped(void *arg, const struct reply *reply)
{
    user_part_succeeded(arg, reply, "unmap memory");
    user_part_done(arg);
}

static int unmap(struct bus_call *call, uint64_t iova, uint64_t size)
{
    struct vfio_user_dma_unmap range = {.argsz = sizeof(range), .address = iova, .size = size};

    return user_send_part(call, &(struct request){VFIO_USER_DMA_UNMAP, &range, sizeof(range),
                                                  .on_reply = on_unmapped, .may_stall = true});
}

static void on_detached(void *arg, const struct reply *reply)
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
        user_send_next_part(call,
                            &(struct request){EXT_VFIO_USER_DETACH_CONTEXT, &detach, sizeof(detach),
                                              .on_reply = on_detached, .may_stall = true});
    if (!call->replies_due)
        bus_call_queue(call);
    return 0;
}

static void on_mapped(void *arg, const struct reply *reply)
{
    user_part_succeeded(arg, reply, "map memory");
    user_part_done(arg);
}

int user_map(struct mapping *mapping)
{
    struct ext_map_context map = {
        .context = mapping->context->id,
        .flags = VFIO_USER_DMA_READABLE | (mapping->range.writable ? VFIO_USER_DMA_WRITABLE : 0),
        .address = mapping->range.address,
        .iova = mapping->iova,
        .size = mapping->range.length,
    };

    return user_send_part(&mapping->call, &(struct request){EXT_VFIO_USER_MAP_CONTEXT, &map,
                                                            sizeof(map), .on_reply = on_mapped});
}

int user_unmap(struct mapping *mapping)
{
    if (mapping->mapped)
        return unmap(&mapping->call, mapping->iova, mapping->range.length);
    bus_call_end(&mapping->call, 0);
    return 0;
}
