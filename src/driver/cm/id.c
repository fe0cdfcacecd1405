/* The life of an rdma_cm identifier. */
#include "cm/id.h"

#include "cm/ports.h"
#include "explain/journal.h"
#include "net/resolve.h"

#include <errno.h>
#include <stdlib.h>

int id_create(struct event_channel *channel, enum cm_port_space space, struct id **out,
              struct refusal *why)
{
    struct session *session = channel->session;
    struct id *id = malloc(sizeof(*id));

    if (!id)
        return refuse(why, -ENOMEM, "out of memory");
    *id = (struct id){
        .session = session,
        .space = space,
        .qp_type = space == CM_SPACE_UDP ? IBV_QPT_UD : IBV_QPT_RC,
        .channel = channel,
        .path = {.ack_timeout = ID_DEFAULT_ACK_TIMEOUT},
    };
    int error = session_add(session, &session->ids, USAGE_OBJECTS, id, &id->handle, why);

    if (error) {
        free(id);
        return error;
    }
    list_init(&id->events);
    list_init(&id->on_cm_device);
    list_init(&id->backlog);
    list_append(&channel->ids, &id->on_channel);
    *out = id;
    return 0;
}

void id_attach(struct id *id, struct cm_device *cm_device)
{
    list_remove(&id->on_cm_device);
    id->cm_device = cm_device;
    if (cm_device)
        list_append(&cm_device->ids, &id->on_cm_device);
}

static void stop(struct id *id)
{
    net_resolve_cancel(id->resolution);
    id->resolution = NULL;
    if (id->connection)
        cm_release(id->connection);
    id->connection = NULL;
    ports_release(id);
    id_attach(id, NULL);
}

static void release(struct id *id)
{
    stop(id);
    id_leave_backlog(id);
    events_discard(id);
    list_remove(&id->on_channel);
    session_remove(id->session, &id->session->ids, USAGE_OBJECTS, id->handle);
    free(id);
}

void id_destroy(struct id *id)
{
    list_for_each_safe (request, &id->backlog, struct id, on_backlog)
        release(request);
    release(id);
}

void id_lose_device(struct id *id)
{
    if (id->listener) {
        release(id);
        return;
    }
    stop(id);
    id->state = ID_DEVICE_REMOVED;
    if (!id->unanswered)
        event_post(id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0, json_object());
}

const char *id_state_name(const struct id *id)
{
    static const char *const names[] = {
        [ID_IDLE] = "idle",
        [ID_BOUND] = "bound",
        [ID_RESOLVING] = "resolving",
        [ID_ADDRESS_RESOLVED] = "address_resolved",
        [ID_ROUTE_RESOLVED] = "route_resolved",
        [ID_LISTENING] = "listening",
        [ID_DEVICE_REMOVED] = "device_removed",
    };

    return id->state == ID_CONNECTED ? cm_state_name(id->connection->state) : names[id->state];
}

int id_refuse_state(const struct id *id, const char *action, struct refusal *why)
{
    return refuse(why, id->state == ID_DEVICE_REMOVED ? -ENODEV : -EINVAL,
                  "cannot %s: the identifier's state is %s", action, id_state_name(id));
}

void id_explain(const struct id *id, const char *event, const char *message)
{
    if (usage_admit_explanation(id->session->usage))
        explain_record(&(struct explanation){
            "connection", id->cm_device ? id->cm_device->device->name : "",
            client_identity(id->session->client), .status = event, .message = message});
}
