/* Waits for events, fetches them, and counts them as librdmacm does. */
#include "cm/commands.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/fields.h"

/* RDMA_CM_EVENT_DEVICE_REMOVAL, whose header cannot be included beside the kernel's. */
#define EVENT_DEVICE_REMOVAL 11

static void report(struct cm_id *id, struct rdma_ucm_event_resp *event)
{
    event->uid = id->uid;
    id->events_reported++;
    id->removed |= event->event == EVENT_DEVICE_REMOVAL;
}

/* A daemon that has gone has taken every device with it. */
static int report_loss(struct cm_channel *channel, struct rdma_ucm_event_resp *event)
{
    list_for_each (id, &channel->ids, struct cm_id, on_channel) {
        if (id->removed || !id->uid)
            continue;
        *event = (struct rdma_ucm_event_resp){.id = id->handle, .event = EVENT_DEVICE_REMOVAL};
        report(id, event);
        /* Those still to be told stay at the front. */
        list_remove(&id->on_channel);
        list_append(&channel->ids, &id->on_channel);
        return 0;
    }
    return -ENODEV;
}

/* A request's event counts as its listener's, and brings a new identifier. */
static int deliver(struct cm_channel *channel, const json_t *result, struct cm_id **spare,
                   struct rdma_ucm_event_resp *event)
{
    bool is_request = json_object_get(result, "listener");
    struct cm_id *id =
        map_get(&channel->session->ids, field_number(result, is_request ? "listener" : "id"));

    if (!id)
        return -EPROTO;
    if (is_request) {
        struct cm_id *request = *spare;

        *spare = NULL;
        request->handle = field_number(result, "id");
        request->datagram = id->datagram;
        int error = cm_id_add(channel, request);

        if (error)
            return error;
    }
    struct cm_membership *membership =
        map_get(&channel->session->memberships, field_number(result, "membership"));

    cm_read_event(result, id->datagram, event);
    if (!membership) {
        report(id, event);
        return 0;
    }
    event->uid = membership->uid;
    membership->events_reported++;
    return 0;
}

/* Gives -EAGAIN if another thread was quicker, or the daemon has a polling program ask again. */
static int fetch(struct cm_channel *channel, bool polling, struct rdma_ucm_event_resp *event)
{
    struct connection *connection = &channel->session->connection;
    struct cm_id *spare = calloc(1, sizeof(*spare));
    SCOPED_REPLY(reply);
    int error =
        spare ? connection_call(connection, "cm.event",
                                json_pack("{sisb}", "channel", channel->handle, "polling", polling),
                                &reply)
              : -ENOMEM;

    if (connection->broken)
        error = report_loss(channel, event);
    else if (!error)
        error = json_object_size(reply.result) ? deliver(channel, reply.result, &spare, event)
                                               : -EAGAIN;
    free(spare);
    return error;
}

/* O_NONBLOCK, signals and cancellation all apply, as they do to the kernel's device. */
static int wait_for_event(int fd)
{
    char signal;

    cm_unlock();
    int error = recv(fd, &signal, sizeof(signal), MSG_PEEK) < 0 ? -errno : 0;

    cm_lock();
    return error;
}

/* The kernel lets a thread sleep on when another destroys its channel, and rping relies on it. */
static int outlast_channel(bool blocking)
{
    if (!blocking)
        return -EAGAIN;
    cm_unlock();
    pause();
    cm_lock();
    return -EINTR;
}

int cm_event_get(int fd, bool blocking, struct rdma_ucm_event_resp *event)
{
    struct cm_channel *channel = cm_channel_find(fd);

    if (!channel)
        return outlast_channel(blocking);
    uint64_t serial = channel->serial;
    bool polling;
    int error;

    do {
        error = channel->session->connection.broken ? 0 : wait_for_event(held_fd(&channel->ready));
        if (error == -EINTR)
            return error;
        channel = cm_channel_find(fd);
        if (!channel || channel->serial != serial)
            return outlast_channel(blocking);
        channel->polled |= channel->found_empty && error == -EAGAIN;
        channel->found_empty = error == -EAGAIN;
        if (channel->found_empty)
            return error;
        polling = channel->polled && !blocking;
        /* A reset is one more way to learn that the daemon has gone. */
        if (!error || error == -ECONNRESET)
            error = fetch(channel, polling, event);
    } while (error == -EAGAIN && !polling);
    return error;
}
