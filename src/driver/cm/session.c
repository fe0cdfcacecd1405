/* Keeps each client's channels and identifiers, and releases them when it goes. */
#include "cm/session.h"

#include "cm/id.h"

#include <errno.h>
#include <stdlib.h>

#define FEWEST_HANDLES 512

static struct list all = {&all, &all};

struct list *sessions(void)
{
    return &all;
}

static void on_gone(struct client *client UNUSED, void *state)
{
    struct session *session = state;

    list_for_each_safe (channel, &session->open_channels, struct event_channel, link)
        event_channel_close(channel);
    map_clear(&session->channels.objects);
    map_clear(&session->ids.objects);
    usage_put(session->usage);
    list_remove(&session->link);
    free(session);
}

static const struct client_attachment attachment = {.gone = on_gone};

struct session *session_find(struct client *client)
{
    return client_attached(client, &attachment);
}

int session_get(struct client *client, struct session **out)
{
    *out = session_find(client);
    if (*out)
        return 0;
    struct session *session = calloc(1, sizeof(*session));

    if (!session)
        return -ENOMEM;
    session->client = client;
    session->usage = usage_get(client_identity(client)->uid);
    list_init(&session->open_channels);

    int error = session->usage ? client_attach(client, &attachment, session) : -ENOMEM;

    if (error) {
        if (session->usage)
            usage_put(session->usage);
        free(session);
        return error;
    }
    list_append(&all, &session->link);
    *out = session;
    return 0;
}

int session_add(struct session *session, struct handles *handles, enum usage_kind kind,
                void *object, uint32_t *handle, struct refusal *why)
{
    if (handles->objects.count == SESSION_HANDLES)
        return refuse(why, -ENOMEM, "the program has %d rdma_cm objects, which is the limit",
                      SESSION_HANDLES);
    int error = usage_charge(session->usage, kind, 1, why);

    if (error)
        return error;
    /* librdmacm never frees the table that a handle has once needed, so they stay low. */
    uint32_t range = MIN(2 * handles->objects.count + FEWEST_HANDLES, SESSION_HANDLES);

    do {
        handles->last = (handles->last + 1) % range;
        error = map_add(&handles->objects, handles->last, object);
    } while (error == -EEXIST);
    if (error) {
        usage_credit(session->usage, kind, 1);
        return refuse(why, error, "out of memory");
    }
    *handle = handles->last;
    return 0;
}

void session_remove(struct session *session, struct handles *handles, enum usage_kind kind,
                    uint32_t handle)
{
    map_remove(&handles->objects, handle);
    usage_credit(session->usage, kind, 1);
}
