/* Contexts: programs that ring doorbell slots and lend their memory, with no daemon in between. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "extension/vfio_user.h"
#include "memory/alias.h"
#include "pci/session.h"

enum {
    SLOTS_FD,
    WAKE_FD,
    MEMORY_FD,
};

struct context {
    struct function *function;
    struct ext_doorbell_slots *slots;
    bool ringing; /* the slots are attached to the page */
    uint32_t doorbell_page;
    int wake_fd;
    enum ext_memory_route route;
    struct dma_process process;
    struct loop_watch exit; /* its pidfd */
    struct list ranges;
};

struct range {
    struct list link;
    uint64_t iova;
    struct dma_alias alias;
};

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static void destroy_context(struct context *context)
{
    struct function *function = context->function;

    list_for_each_safe (range, &context->ranges, struct range, link)
        dma_space_unmap(&function->space, range->iova, range->iova);
    if (context->ringing)
        doorbells_detach(function->doorbells, context->doorbell_page);
    if (context->slots)
        munmap(context->slots, sizeof(*context->slots));
    if (context->exit.fd >= 0)
        loop_unwatch(function->loop, &context->exit);
    close_if_open(context->exit.fd);
    close_if_open(context->process.fd);
    close_if_open(context->wake_fd);
    free(context);
}

static void exited(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct context *context = container_of(watch, struct context, exit);

    context->process.gone = -ESRCH;
    loop_unwatch(context->function->loop, watch);
}

/* The program holds the same file. If it could shrink it, the next poll would kill the adapter. */
static int map_slots(struct context *context, int fd, uint64_t offset)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;

    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return -EPERM;
    if (fstat(fd, &status) < 0 ||
        !range_contains(0, (uint64_t)status.st_size, offset, sizeof(*context->slots)))
        return -EINVAL;

    void *slots =
        mmap(NULL, sizeof(*context->slots), PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    if (slots == MAP_FAILED)
        return -errno;
    context->slots = slots;
    return 0;
}

static int connect_context(struct context *context, const struct ext_attach_context *request,
                           struct descriptors *fds)
{
    int error = map_slots(context, fds->fd[SLOTS_FD], request->slots_offset);

    context->wake_fd = descriptors_take(fds, WAKE_FD);
    if (request->route == EXT_MEMORY_DESCRIPTOR)
        context->process.fd = descriptors_take(fds, MEMORY_FD);
    if (!error && request->route == EXT_MEMORY_PID) {
        context->process.copier = &context->slots->copier;
        context->exit.fd = descriptors_take(fds, MEMORY_FD);
        error = loop_watch(context->function->loop, &context->exit, EPOLLIN);
    }
    if (!error)
        error = doorbells_attach(context->function->doorbells, request->doorbell_page,
                                 context->slots, context->wake_fd);
    context->ringing = !error;
    return error;
}

int session_attach_context(struct session *session, struct exchange *exchange)
{
    const struct ext_attach_context *request = exchange->request;

    if (request->context == 0 || request->route > EXT_MEMORY_DESCRIPTOR ||
        exchange->fds.count != (request->route == EXT_MEMORY_NONE ? MEMORY_FD : MEMORY_FD + 1) ||
        (request->route == EXT_MEMORY_PID && (pid_t)request->pid <= 0))
        return -EINVAL;

    struct context *context = malloc(sizeof(*context));

    if (!context)
        return -ENOMEM;
    *context = (struct context){
        .function = session->function,
        .doorbell_page = request->doorbell_page,
        .route = request->route,
        .process = {.pid = (pid_t)request->pid, .fd = -1},
        .exit = {-1, exited},
    };
    list_init(&context->ranges);

    int error = connect_context(context, request, &exchange->fds);

    if (!error)
        error = map_add(&session->contexts, request->context, context);
    if (error)
        destroy_context(context);
    return error;
}

int session_detach_context(struct session *session, struct exchange *exchange)
{
    const struct ext_detach_context *request = exchange->request;
    struct context *context = map_remove(&session->contexts, request->context);

    if (!context)
        return -ENOENT;
    destroy_context(context);
    return 0;
}

void session_detach_all_contexts(struct session *session)
{
    size_t cursor = 0;

    for (struct context *context; (context = map_next(&session->contexts, &cursor));)
        destroy_context(context);
    map_clear(&session->contexts);
}

static void release_range(const struct dma_mapping *mapping)
{
    struct range *range = mapping->owner;

    list_remove(&range->link);
    alias_clear(&range->alias);
    free(range);
}

int session_map_context(struct session *session, struct exchange *exchange)
{
    const struct ext_map_context *request = exchange->request;
    struct context *context = map_get(&session->contexts, request->context);

    if (!context)
        return -ENOENT;
    if (context->route == EXT_MEMORY_NONE ||
        (request->flags & ~(VFIO_USER_DMA_READABLE | VFIO_USER_DMA_WRITABLE)) ||
        !range_contains(0, INT64_MAX, request->address, request->size))
        return -EINVAL;

    struct range *range = malloc(sizeof(*range));

    if (!range)
        return -ENOMEM;

    const struct dma_mapping mapping = {
        .iova = request->iova,
        .size = request->size,
        .process = &context->process,
        .address = request->address,
        .alias = context->route == EXT_MEMORY_PID ? &range->alias : NULL,
        .readable = request->flags & VFIO_USER_DMA_READABLE,
        .writable = request->flags & VFIO_USER_DMA_WRITABLE,
        .release = release_range,
        .owner = range,
    };
    int error = dma_space_map(&session->function->space, &mapping);

    if (error) {
        free(range);
        return error;
    }
    range->iova = request->iova;
    alias_init(&range->alias, &mapping);
    list_append(&context->ranges, &range->link);
    return 0;
}
