/* Listens, and gives each request that arrives an identifier of its own. */
#include "cm/describe.h"
#include "cm/ports.h"

int id_listen(struct id *id, uint32_t backlog, struct refusal *why)
{
    struct cm_address any = {.ip = net_address_from_bytes(AF_INET, &in6addr_any)};
    int error = id->state == ID_IDLE ? id_bind(id, &any, why) : 0;

    if (!error && id->state != ID_BOUND && id->state != ID_LISTENING)
        error = id_refuse_state(id, "listen", why);
    if (!error)
        error = ports_check_alone(id, why);
    if (error)
        return error;
    id->backlog_limit = backlog && backlog < ID_BACKLOG_MAX ? backlog : ID_BACKLOG_MAX;
    id->state = ID_LISTENING;
    list_for_each (cm_device, cm_devices(), struct cm_device, link)
        waiting_room_call(&cm_device->waiting_room, cm_service_id(id->space, id->source.port));
    return 0;
}

void id_leave_backlog(struct id *id)
{
    if (!id->listener)
        return;
    list_remove(&id->on_backlog);
    id->listener->backlog_count--;
    id->listener = NULL;
}

/* Only this host may name other addresses than the packet's, as it does for loopback. */
static bool is_truthful(const struct cm_device *cm_device, const struct cm_path *path,
                        const struct cm_ip_header *header)
{
    return net_port_find_gid(cm_device->device->port, &path->remote) >= 0 ||
           (IN6_ARE_ADDR_EQUAL(&header->source.ip, &path->remote) &&
            IN6_ARE_ADDR_EQUAL(&header->destination.ip, &path->local));
}

static void take_path(struct id *id, const struct id *listener, const struct cm_path *asked)
{
    const struct net_port *port = id->cm_device->device->port;
    const struct net_gid *gid = net_port_gid(port, net_port_find_gid(port, &asked->local));

    id->path = *asked;
    if (listener->traffic_class_set)
        id->path.traffic_class = listener->path.traffic_class;
    if (listener->ack_timeout_set)
        id->path.ack_timeout = listener->path.ack_timeout;
    if (id_is_datagram(id))
        id->path.mtu = cm_device_mtu(id->cm_device);
    if (gid && IN6_IS_ADDR_LINKLOCAL(&gid->address))
        id->source.scope = id->destination.scope = gid->ifindex;
}

int id_take_request(struct cm_connection *connection, const struct cm_message *message)
{
    struct cm_device *cm_device = container_of(connection->agent, struct cm_device, agent);
    uint8_t mtu = connection->path.mtu;
    struct cm_ip_header header;
    struct id *id;

    /* A device that is stopping has already let go of its identifiers. */
    if (cm_device->device->state != DEVICE_RUNNING)
        return CM_REQUEST_BUSY;
    if (!cm_ip_header_read(message, &header) || !is_truthful(cm_device, &connection->path, &header))
        return CM_REJECT_INVALID_SERVICE;
    struct id *listener = ports_find_listener(header.space, &header.destination, cm_device);

    if (!listener)
        return ports_is_serving(header.space, header.destination.port) &&
                       waiting_room_admit(&cm_device->waiting_room, &connection->path, message)
                   ? CM_REQUEST_BUSY
                   : CM_REJECT_INVALID_SERVICE;
    if (!id_suits_request(listener, message))
        return CM_REJECT_INVALID_TRANSPORT;
    if (message->kind == CM_REQ && (mtu < IBV_MTU_256 || mtu > cm_device_mtu(cm_device)))
        return CM_REJECT_INVALID_MTU;
    if (listener->backlog_count >= listener->backlog_limit)
        return CM_REQUEST_BUSY;
    if (id_create(listener->channel, header.space, &id, NULL))
        return CM_REJECT_NO_RESOURCES;

    id->qp_type = listener->qp_type;
    id_attach(id, cm_device);
    ports_serve(id, listener);
    id->source = header.destination;
    id->destination = header.source;
    take_path(id, listener, &connection->path);
    id->connection = connection;
    id->state = ID_CONNECTED;
    id->unanswered = true;
    id->listener = listener;
    list_append(&listener->backlog, &id->on_backlog);
    listener->backlog_count++;
    connection->owner = id;
    event_post(id, RDMA_CM_EVENT_CONNECT_REQUEST, 0, describe_request(listener, message));
    return 0;
}
