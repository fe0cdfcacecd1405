/* Queues rdma_cm events for clients. */
#include "cm/id.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct event {
    struct list on_channel, on_id;
    struct id *id;
    json_t *fields;
    bool may_defer, asked;
};

int event_channel_open(struct session *session, struct event_channel **out, struct refusal *why)
{
    struct event_channel *channel = calloc(1, sizeof(*channel));
    int ends[2];

    if (!channel)
        return refuse(why, -ENOMEM, "out of memory");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        int error = -errno;

        free(channel);
        return refuse(why, error, "cannot make a socket for the channel: %s", strerror(-error));
    }
    /* Nothing that the client writes is ever read. */
    shutdown(ends[0], SHUT_RD);

    int error =
        session_add(session, &session->channels, USAGE_OBJECTS, channel, &channel->handle, why);

    if (error) {
        close(ends[0]);
        close(ends[1]);
        free(channel);
        return error;
    }
    channel->session = session;
    channel->signal_fd = ends[0];
    channel->client_fd = ends[1];
    list_init(&channel->events);
    list_init(&channel->ids);
    list_append(&session->open_channels, &channel->link);
    *out = channel;
    return 0;
}

void event_channel_close(struct event_channel *channel)
{
    struct id *id;

    /* A listener takes its unread requests with it, so the list is read afresh each time. */
    while ((id = list_first(&channel->ids, struct id, on_channel)))
        id_destroy(id);
    session_remove(channel->session, &channel->session->channels, USAGE_OBJECTS, channel->handle);
    list_remove(&channel->link);
    close(channel->signal_fd);
    close(channel->client_fd);
    free(channel);
}

/* A byte for each event wakes edge-triggered pollers too. A full socket is readable anyway. */
static void signal_event(struct event_channel *channel)
{
    send(channel->signal_fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void enqueue(struct event_channel *channel, struct event *event)
{
    list_append(&channel->events, &event->on_channel);
    signal_event(channel);
}

static void dequeue(struct event_channel *channel, struct event *event)
{
    char signals[256];

    list_remove(&event->on_channel);
    while (list_is_empty(&channel->events) &&
           recv(channel->client_fd, signals, sizeof(signals), MSG_DONTWAIT) == sizeof(signals))
        continue;
}

static bool post(struct id *id, enum rdma_cm_event_type type, int status, json_t *fields,
                 bool asked)
{
    struct event *event = malloc(sizeof(*event));
    json_t *common = json_pack("{sisisi}", "id", id->handle, "event", type, "status", status);

    if (json_object_update_new(fields, common) || !event) {
        client_disconnect(id->session->client, "no memory for one of its rdma_cm events");
        json_decref(fields);
        free(event);
        return false;
    }
    event->id = id;
    event->fields = fields;
    event->may_defer = type == RDMA_CM_EVENT_DISCONNECTED;
    event->asked = asked;
    list_append(&id->events, &event->on_id);
    enqueue(id->channel, event);
    return true;
}

void event_post(struct id *id, enum rdma_cm_event_type type, int status, json_t *fields)
{
    post(id, type, status, fields, false);
}

int event_post_asked(struct id *id, enum rdma_cm_event_type type, int status, json_t *fields,
                     struct refusal *why)
{
    struct usage *usage = id->session->usage;

    if (usage_charge(usage, USAGE_OBJECTS, 1, why)) {
        json_decref(fields);
        return -ENOMEM;
    }
    if (!post(id, type, status, fields, true))
        usage_credit(usage, USAGE_OBJECTS, 1);
    return 0;
}

bool events_await_reading(const struct id *id)
{
    list_for_each (event, &id->events, struct event, on_id)
        if (!event->asked)
            return true;
    return false;
}

static json_t *remove_event(struct event *event)
{
    json_t *fields = event->fields;

    if (event->asked)
        usage_credit(event->id->session->usage, USAGE_OBJECTS, 1);
    dequeue(event->id->channel, event);
    list_remove(&event->on_id);
    free(event);
    return fields;
}

json_t *event_take(struct event_channel *channel, bool polling)
{
    struct event *event = list_first(&channel->events, struct event, on_channel);

    if (!event)
        return NULL;
    if (polling && event->may_defer) {
        event->may_defer = false;
        signal_event(channel);
        return NULL;
    }
    id_leave_backlog(event->id);
    return remove_event(event);
}

void events_discard(struct id *id)
{
    list_for_each_safe (event, &id->events, struct event, on_id)
        json_decref(remove_event(event));
}

void events_discard_join(struct id *id, uint32_t membership)
{
    list_for_each_safe (event, &id->events, struct event, on_id)
        if (json_integer_value(json_object_get(event->fields, "membership")) == membership)
            json_decref(remove_event(event));
}

void events_migrate(struct id *id, struct event_channel *to)
{
    list_for_each (event, &id->events, struct event, on_id) {
        dequeue(id->channel, event);
        enqueue(to, event);
    }
    list_remove(&id->on_channel);
    list_append(&to->ids, &id->on_channel);
    id->channel = to;
}
