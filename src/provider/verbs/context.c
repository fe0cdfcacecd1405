/* Opens and closes a device. */
#include "verbs/verbs.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "contract/version.h"
#include "verbs/device.h"
#include "verbs/on_demand.h"
#include "verbs/raw.h"

enum {
    CLOSED_CONTEXTS_KEPT = 64
};

/* The verbs that <infiniband/verbs.h> calls through the context. One left NULL is refused there. */
static void set_operations(struct context *context)
{
    struct verbs_context *verbs = &context->verbs;
    struct ibv_context_ops *ops = &verbs->context.ops;

    ops->_compat_query_device = query_device;
    ops->_compat_query_port = query_port_short;
    context->format = context->extended ? &extended_format : &native_format;
    ops->post_send = context->format->post_send;
    ops->post_recv = context->format->post_receive;
    ops->post_srq_recv = extended_post_shared;
    ops->poll_cq = context->extended ? extended_poll : native_poll;
    ops->req_notify_cq = context->extended ? extended_arm : native_arm;
    ops->alloc_mw = mw_create;
    ops->bind_mw = mw_bind;
    ops->dealloc_mw = mw_destroy;
    verbs->query_port = query_port;
    verbs->query_device_ex = query_device_ex;
    verbs->query_rt_values = context->extended ? query_clock : NULL;
    verbs->advise_mr = on_demand_advise;
    verbs->alloc_td = td_create;
    verbs->dealloc_td = td_destroy;
    verbs->alloc_parent_domain = pd_create_parent;
    verbs->create_cq_ex = cq_create_ex;
    verbs->modify_cq = cq_moderate;
    verbs->open_xrcd = xrcd_open;
    verbs->close_xrcd = xrcd_close;
    verbs->create_srq_ex = xrc_create_srq;
    verbs->get_srq_num = xrc_srq_number;
    verbs->open_qp = xrc_open_target;
    verbs->create_qp_ex = qp_create_ex;
    verbs->alloc_dm = dm_create;
    verbs->reg_dm_mr = mr_create_in_dm;
    verbs->free_dm = dm_destroy;
    if (context_is_ethernet(context))
        raw_set_operations(verbs);
}

static void initialise(struct context *context, struct ibv_device *device)
{
    context->verbs.sz = sizeof(context->verbs);
    context->verbs.context = (struct ibv_context){
        .device = device,
        .cmd_fd = -1,
        .async_fd = -1,
        .num_comp_vectors = 1, /* each channel has an interrupt of its own anyway */
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .abi_compat = __VERBS_ABI_IS_EXTENDED,
    };
    pthread_mutex_init(&context->call_lock, NULL);
    pthread_mutex_init(&context->lock, NULL);
    pthread_mutex_init(&context->numbers_lock, NULL);
    pthread_cond_init(&context->acknowledged, NULL);
    list_init(&context->link);
    list_init(&context->events);
    list_init(&context->blocks);
    list_init(&context->channels);
    list_init(&context->views);
    list_init(&context->watch.failed_qps);
}

void context_disconnect_doorbells(struct context *context)
{
    /*
     * Other threads may be ringing, and the kernel gives them the old page or the new one. Not
     * mmap(): ThreadSanitizer counts that as a plain store to every byte, and so as a race.
     */
    if (context->doorbell_page)
        syscall(SYS_mmap, context->doorbell_page, context->doorbell_bytes,
                (long)(PROT_READ | PROT_WRITE),
                (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE), -1L, 0L);
}

/* Maps the context's own page of the BAR, and after it the one that has its EQs' doorbells. */
static int map_doorbells(struct context *context, const json_t *page, int fd)
{
    size_t bytes = field_number(page, "bytes");
    const uint64_t offsets[] = {field_number(page, "offset"),
                                align_down(field_number(page, "eq_offset"), bytes)};
    char *both = mmap(NULL, 2 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (both == MAP_FAILED)
        return -errno;
    context->doorbell_page = both;
    context->doorbell_bytes = 2 * bytes;
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
        if (mmap(both + i * bytes, bytes, PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
                 (off_t)offsets[i]) == MAP_FAILED)
            return -errno;
    return 0;
}

/* On hardware the program rings pages of the BAR, and maps its own memory for DMA. */
static int join_hardware(struct context *context, struct reply *reply)
{
    const json_t *page = json_object_get(reply->result, "doorbell");
    const json_t *memory = json_object_get(reply->result, "memory");

    if (!is_power_of_two(field_number(page, "bytes")) ||
        field_number(page, "bytes") < MANA_PAGE_SIZE)
        return -EPROTO;
    int fd = reply_take_descriptor(reply, "doorbell");

    if (fd < 0)
        return fd;
    int error = map_doorbells(context, page, fd);

    close(fd);
    if (error) {
        log_error("cannot map the doorbell pages: %s", strerror(-error));
        return error;
    }
    if (!memory)
        return 0;
    context->space.iommufd = strcmp(field_text(memory, "kind"), "iommufd") == 0;
    context->space.ioas = (uint32_t)field_number(memory, "ioas");
    return held_adopt(&context->iommu, reply_take_descriptor(reply, "iommu"));
}

static int adopt(struct context *context, struct reply *reply)
{
    context->extended = field_number(reply->result, "extended");
    context->arena_bytes = field_number(reply->result, "arena_bytes");
    query_read_limits(context, json_object_get(reply->result, "attributes"));
    set_operations(context);
    int error = held_adopt(&context->arena_file, reply_take_descriptor(reply, "arena"));

    if (!error)
        error = json_object_get(reply->result, "doorbell")
                    ? join_hardware(context, reply)
                    : host_start(&context->host, reply_take_descriptor(reply, "firmware"));
    if (!error)
        error = held_open_eventfd(&context->async);
    if (error)
        return error;
    context->verbs.context.async_fd = context->async.number;
    return watch_start(context, reply_take_descriptor(reply, "events"));
}

void context_close_descriptors(struct context *context)
{
    held_close(&context->connection.socket);
    context->verbs.context.cmd_fd = -1;
    held_close(&context->watch.events);
    held_close(&context->watch.nudge);
    held_close(&context->arena_file);
    held_close(&context->iommu);
}

static void release(struct context *context)
{
    static struct context *_Atomic kept[CLOSED_CONTEXTS_KEPT];
    static atomic_uint count;

    fork_forget(context);
    host_stop(&context->host);
    host_clear(&context->host);
    context_close_descriptors(context);
    connection_close(&context->connection);
    held_close(&context->async);
    context->verbs.context.async_fd = -1;
    if (context->doorbell_page)
        munmap(context->doorbell_page, context->doorbell_bytes);
    arena_clear(&context->arena);
    list_for_each (channel, &context->channels, struct channel, link)
        channel_clear(channel);
    async_clear(context);
    mr_close_views(context);
    qp_table_clear(&context->qp_table);
    /*
     * A garbage collector may close a context first and destroy its objects afterwards, which the
     * system library survives by leaking them. We keep the memory of the last few such contexts.
     */
    context->disowned = true;
    if (!list_is_empty(&context->blocks))
        context = atomic_exchange(&kept[count++ % CLOSED_CONTEXTS_KEPT], context);
    context_free_all(context);
}

struct ibv_context *context_open(struct ibv_device *device)
{
    struct context *context = calloc(1, sizeof(*context));
    SCOPED_REPLY(reply);

    if (!context)
        return NULL;
    initialise(context, device);
    int error = connection_open(&context->connection);

    if (!error)
        error = connection_call(
            &context->connection, "context.open",
            json_pack("{s:i,s:s}", "version", CONTRACT_VERSION, "device", device->name), &reply);
    if (!error)
        error = adopt(context, &reply);
    if (error) {
        release(context);
        return fail_with(error);
    }
    context->verbs.context.cmd_fd = context->connection.socket.number;
    fork_guard(context);
    return &context->verbs.context;
}

int context_close(struct ibv_context *base)
{
    struct context *context = context_of(base);

    if (context->disowned)
        return 0;
    watch_stop(context);
    host_stop(&context->host);
    /* Closing the socket would do, but the program may free its buffers as soon as we return. */
    if (!context->dead)
        context_call(context, "context.close", json_object(), NULL);
    release(context);
    return 0;
}

void async_acknowledge(struct ibv_async_event *event)
{
    enum source_kind kind = async_kind(event->event_type);

    async_release(context_of(event->element.cq->context),
                  kind == SOURCE_CQ   ? &cq_of(event->element.cq)->source
                  : kind == SOURCE_QP ? &qp_of(event->element.qp)->source
                                      : &srq_of(event->element.srq)->source);
}
