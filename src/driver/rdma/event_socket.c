/* Sends asynchronous events, and holds back those for which the client's socket has no room. */
#include "rdma/event_socket.h"

#include "base/list.h"
#include "base/log.h"
#include "contract/event.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>
#include <unistd.h>

struct held_event {
    struct list link;
    struct contract_event event;
};

struct event_socket {
    sd_event_source *source; /* owns the descriptor, and is on while there is a backlog */
    struct list backlog;
    uint32_t held;
    bool warned;
};

/* Returns false if it has to be tried again. An event for a client that has gone counts as sent. */
static bool try_send(const struct event_socket *socket, const struct contract_event *event)
{
    return send(sd_event_source_get_io_fd(socket->source), event, sizeof(*event),
                MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ||
           errno != EAGAIN;
}

static int on_writable(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                       void *userdata)
{
    struct event_socket *socket = userdata;

    list_for_each_safe (held, &socket->backlog, struct held_event, link) {
        if (!try_send(socket, &held->event))
            return 0;
        list_remove(&held->link);
        socket->held--;
        free(held);
    }
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int watch(struct event_socket *socket, int fd)
{
    sd_event *loop;
    int error = sd_event_default(&loop);

    if (error < 0)
        return error;
    error = sd_event_add_io(loop, &socket->source, fd, EPOLLOUT, on_writable, socket);
    sd_event_unref(loop);
    if (error < 0)
        return error;
    sd_event_source_set_io_fd_own(socket->source, true);
    sd_event_source_set_enabled(socket->source, SD_EVENT_OFF);
    return 0;
}

int event_socket_open(struct event_socket **out)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    struct event_socket *socket = calloc(1, sizeof(*socket));
    int error = socket ? watch(socket, ends[0]) : -ENOMEM;

    if (error) {
        free(socket);
        close(ends[0]);
        close(ends[1]);
        return error;
    }
    /* Nothing reads this end, so nothing may be parked in it. */
    shutdown(ends[0], SHUT_RD);
    list_init(&socket->backlog);
    *out = socket;
    return ends[1];
}

void event_socket_send(struct event_socket *socket, uint32_t type, uint32_t element)
{
    struct contract_event event = {.type = type, .element = element};

    if (!socket || (!socket->held && try_send(socket, &event)))
        return;
    struct held_event *held = socket->held < EVENT_BACKLOG_MAX ? malloc(sizeof(*held)) : NULL;

    if (!held) {
        if (!socket->warned)
            log_warning("a client has left %u events unread: dropping later ones", socket->held);
        socket->warned = true;
        return;
    }
    held->event = event;
    list_append(&socket->backlog, &held->link);
    socket->held++;
    sd_event_source_set_enabled(socket->source, SD_EVENT_ON);
}

void event_socket_close(struct event_socket *socket)
{
    if (!socket)
        return;
    list_for_each_safe (held, &socket->backlog, struct held_event, link)
        free(held);
    sd_event_source_disable_unref(socket->source);
    free(socket);
}
