/* Sends the engines' notices in order and without loss, and takes the firmware's. */
#include "host/notices.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "base/scoped_lock.h"
#include "base/sealed_file.h"
#include "host/inlets.h"
#include "host/lane.h"

enum {
    STATUS_STEP_BYTES = 64 << 10
};

struct waiting_notice {
    struct list link;
    struct notice notice;
};

/* With no access, so that mlockall() fills in only what notices_reach_status() has opened. */
static struct context_status *reserve_status(int fd)
{
    void *status = mmap(NULL, sizeof(struct context_status), PROT_NONE, MAP_SHARED, fd, 0);

    if (status == MAP_FAILED)
        return NULL;
    madvise(status, sizeof(struct context_status), MADV_DONTFORK);
    madvise(status, sizeof(struct context_status), MADV_DONTDUMP);
    return status;
}

bool notices_reach_status(struct host *host, uint32_t slot)
{
    size_t bytes =
        offsetof(struct context_status, qps) + (slot % CONTEXT_QPS + 1) * sizeof(struct qp_status);

    if (bytes <= host->status_bytes)
        return true;
    bytes = MIN(align_up(bytes, STATUS_STEP_BYTES), sizeof(struct context_status));
    if (mprotect(host->shared.status, bytes, PROT_READ | PROT_WRITE) < 0)
        return false;
    host->status_bytes = bytes;
    return true;
}

static int map_shared(struct host *host, const struct descriptors *fds)
{
    if (descriptors_lost(fds))
        return -EMFILE;
    if (fds->count != 3)
        return -EPROTO;
    host->shared.directory = sealed_file_map(fds->fd[0], sizeof(struct directory), false);
    host->shared.status = reserve_status(fds->fd[1]);
    host->bells = sealed_file_map(fds->fd[2], sizeof(struct bells), true);
    return host->shared.directory && host->shared.status && host->bells &&
                   notices_reach_status(host, 0)
               ? 0
               : -ENOMEM;
}

int notices_open(struct host *host, int socket)
{
    struct descriptors fds = {0};
    struct notice welcome;
    int error = held_adopt(&host->socket, socket);

    pthread_mutex_init(&host->backlog_lock, NULL);
    list_init(&host->backlog);
    if (error)
        return error;
    /* It was sent before the daemon answered. */
    ssize_t size = descriptors_receive(host->socket.number, &welcome, sizeof(welcome), &fds);

    error = size > 0 && welcome.kind == NOTICE_WELCOME && welcome.engine ? map_shared(host, &fds)
                                                                         : -EPROTO;
    descriptors_close(&fds);
    if (!error)
        error = held_open_eventfd(&host->spare);
    if (!error) {
        host->id = welcome.engine;
        host->shares_pids = welcome.process == (uint32_t)getpid();
    }
    return error;
}

static void unmap(const void *mapping, size_t size)
{
    if (mapping)
        munmap((void *)mapping, size);
}

void notices_close(struct host *host)
{
    if (!host->shared.notify)
        return;
    list_for_each_safe (waiting, &host->backlog, struct waiting_notice, link)
        free(waiting);
    held_close(&host->socket);
    held_close(&host->spare);
    held_close(&host->inlets);
    unmap(host->shared.directory, sizeof(struct directory));
    unmap(host->shared.status, sizeof(struct context_status));
    unmap(host->bells, sizeof(struct bells));
}

/* False if it has to be tried again. One for a firmware that has gone counts as sent. */
static bool try_send(struct host *host, const struct notice *notice)
{
    /* Not send(): posting and polling are no cancellation points. */
    return syscall(SYS_sendto, held_fd(&host->socket), notice, notice_size(notice),
                   MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) >= 0 ||
           (errno != EAGAIN && errno != ENOMEM && errno != ENOBUFS);
}

bool notices_flush(struct host *host)
{
    if (likely(!host->has_backlog))
        return true;
    SCOPED_LOCK(&host->backlog_lock);
    list_for_each_safe (waiting, &host->backlog, struct waiting_notice, link) {
        if (!try_send(host, &waiting->notice))
            break;
        list_remove(&waiting->link);
        free(waiting);
    }
    host->has_backlog = !list_is_empty(&host->backlog);
    return !host->has_backlog;
}

void notices_send(struct host *host, const struct notice *notice)
{
    if (likely(notices_flush(host) && try_send(host, notice)))
        return;
    struct waiting_notice *waiting = malloc(sizeof(*waiting));

    if (!waiting) {
        log_error("lost a notice of kind %u for the adapter", notice->kind);
        return;
    }
    waiting->notice = *notice;
    pthread_mutex_lock(&host->backlog_lock);
    list_append(&host->backlog, &waiting->link);
    bool first = !atomic_exchange(&host->has_backlog, true);

    pthread_mutex_unlock(&host->backlog_lock);
    if (first)
        host_ring_bell(host, host->id);
}

/* A link is only peeked at until it is in use, so that running short of anything loses none. */
static int take_link(struct host *host)
{
    struct descriptors fds = {0};
    struct notice notice;
    ssize_t size = descriptors_peek(held_fd(&host->socket), &notice, sizeof(notice), &fds);
    int error = size <= 0 ? (size ? (int)size : -ECONNRESET) : descriptors_lost(&fds) ? -EMFILE : 0;

    if (size > 0 && notice.kind == NOTICE_INLET) {
        host_lock(host);
        struct engine *engine = host->running ? host_engine(host, notice.engine) : NULL;

        if (engine)
            inlets_add(host, engine, &notice, descriptors_take(&fds, 0));
        host_unlock(host);
        error = 0; /* it can do without */
    }
    if (!host->shares_pids)
        notice.process = 0;
    if (!error && notice.kind == NOTICE_LINK) {
        host_lock(host);
        struct engine *engine = host->running ? host_engine(host, notice.engine) : NULL;

        error = engine ? engine_link(engine, &notice, fds.count ? fds.fd[0] : -1) : -ENOMEM;
        host_unlock(host);
    }
    descriptors_close(&fds);
    if (!error)
        recv(held_fd(&host->socket), &notice, sizeof(notice), MSG_DONTWAIT);
    return error;
}

bool notices_receive(struct host *host)
{
    int error;

    while (!(error = take_link(host)))
        continue;
    if (error == -EMFILE) {
        held_close(&host->spare);
        while (!(error = take_link(host)))
            continue;
        held_open_eventfd(&host->spare);
    }
    return error == -EAGAIN;
}
