/* Carries a program's connect, accept, reject and disconnect to the protocol, and its news back. */
#include "cm/describe.h"
#include "rdma/objects.h"
#include "run/injection.h"
#include "service/monitor.h"

#include <errno.h>
#include <string.h>

static int copy_private_data(struct cm_message *message, size_t at, const struct id_offer *offer,
                             struct refusal *why)
{
    size_t room = cm_private_size(message->kind) - at;

    if (offer->private_length > room)
        return refuse(why, -EINVAL, "private_data_len is %zu, and this message holds %zu bytes",
                      offer->private_length, room);
    memcpy(message->private_data + at, offer->private_data, offer->private_length);
    return 0;
}

/* Offering a queue pair ends the connection that it is in, so it cannot be another user's. */
static int check_qp(const struct id *id, uint32_t qpn, struct refusal *why)
{
    const struct qp *qp = map_get(&id->cm_device->device->qps, qpn);

    if (qp && qp->object.context->owner.uid != client_identity(id->session->client)->uid)
        return refuse(why, -EPERM, "queue pair %u belongs to another user", qpn);
    return 0;
}

static enum cm_transport transport_of(const struct id *id)
{
    return id->qp_type == IBV_QPT_UC         ? CM_TRANSPORT_UC
           : id->qp_type >= IBV_QPT_XRC_SEND ? CM_TRANSPORT_XRC
                                             : CM_TRANSPORT_RC;
}

bool id_suits_request(const struct id *listener, const struct cm_message *request)
{
    if (request->kind == CM_SIDR_REQ || id_is_datagram(listener))
        return request->kind == CM_SIDR_REQ && id_is_datagram(listener);
    return request->transport == transport_of(listener) && listener->qp_type != IBV_QPT_XRC_SEND;
}

int id_connect(struct id *id, const struct id_offer *offer, struct refusal *why)
{
    struct cm_ip_header header = {id->space, id->source, id->destination};
    struct cm_message request = {
        .kind = id_is_datagram(id) ? CM_SIDR_REQ : CM_REQ,
        .transport = transport_of(id),
        .terms = offer->terms,
        .path = id->path,
    };

    if (id->state != ID_ROUTE_RESOLVED)
        return id_refuse_state(id, "connect", why);
    if (id->qp_type == IBV_QPT_XRC_RECV)
        return refuse(why, -EINVAL, "an XRC connection is asked for by its sending side");
    cm_ip_header_write(&header, &request);

    int error = copy_private_data(&request, CM_IP_HEADER_SIZE, offer, why);

    if (!error)
        error = check_qp(id, offer->terms.qpn, why);
    if (error)
        return error;
    error = cm_connect(&id->cm_device->agent, &request, id, &id->connection);
    if (error)
        return refuse(why, error, "%s has no room for another connection; the limit is %d",
                      id->cm_device->device->name, CM_MAX_CONNECTIONS);
    id->state = ID_CONNECTED;
    return 0;
}

int id_accept(struct id *id, const struct id_offer *offer, struct refusal *why)
{
    struct cm_message answer = {.kind = CM_REP, .terms = offer->terms};

    if (id->state != ID_CONNECTED)
        return id_refuse_state(id, "accept", why);
    answer.terms.xrc_target = id->qp_type == IBV_QPT_XRC_RECV;
    if (id_is_datagram(id)) {
        answer.kind = CM_SIDR_REP;
        answer.terms.qkey = offer->terms.qkey ? offer->terms.qkey : RDMA_UDP_QKEY;
    }
    int error = copy_private_data(&answer, 0, offer, why);

    if (!error)
        error = check_qp(id, offer->terms.qpn, why);
    if (error)
        return error;
    if (cm_accept(id->connection, &answer))
        return id_refuse_state(id, "accept", why);
    id->unanswered = false;
    return 0;
}

int id_reject(struct id *id, const struct id_offer *offer, struct refusal *why)
{
    struct cm_message answer = {
        .kind = id_is_datagram(id) ? CM_SIDR_REP : CM_REJ,
        .reason = offer->reason,
    };

    if (offer->reason && offer->reason != CM_REJECT_CONSUMER &&
        offer->reason != CM_REJECT_VENDOR_OPTION)
        return refuse(why, -EINVAL, "reason is %u; a program may give only %d or %d", offer->reason,
                      CM_REJECT_CONSUMER, CM_REJECT_VENDOR_OPTION);
    int error = copy_private_data(&answer, 0, offer, why);

    if (!error && (id->state != ID_CONNECTED || cm_reject(id->connection, &answer)))
        error = id_refuse_state(id, "reject", why);
    return error;
}

/* As on Linux, it is no error that the connection has ended already, or has not begun. */
int id_disconnect(struct id *id, struct refusal *why)
{
    if (id->state != ID_CONNECTED)
        return id_refuse_state(id, "disconnect", why);
    cm_disconnect(id->connection);
    return 0;
}

int id_establish(struct id *id, struct refusal *why)
{
    if (id->state == ID_CONNECTED && id->connection->state == CM_ESTABLISHED)
        return refuse(why, -EISCONN, "the connection is established already");
    if (id->state != ID_CONNECTED || cm_establish(id->connection))
        return id_refuse_state(id, "establish", why);
    return 0;
}

static void publish(const struct id *id, const char *change)
{
    json_t *row = describe_id(id);
    const char *source = json_string_value(json_object_get(row, "source"));
    const char *destination = json_string_value(json_object_get(row, "destination"));

    if (source && destination && json_object_set_new(row, "change", json_string(change)) == 0)
        monitor_publish("cm", id->cm_device->device->name, json_incref(row), "%s to %s: %s", source,
                        destination, change);
    json_decref(row);
}

static const char *rejection_cause(const struct cm_message *answer)
{
    if (answer->kind == CM_SIDR_REP)
        return answer->reason == CM_SIDR_UNSUPPORTED ? "nothing listens on that port"
                                                     : "the program there refused it";
    switch (answer->reason) {
    case CM_REJECT_NO_RESOURCES:
        return "the peer has no room for another connection";
    case CM_REJECT_TIMEOUT:
        return "the peer gave up waiting, or its program has gone";
    case CM_REJECT_INVALID_SERVICE:
        return "nothing listens on that port";
    case CM_REJECT_STALE:
        return "the peer still had a connection with this queue pair";
    case CM_REJECT_INVALID_GID:
        return "the peer's port does not have that address";
    case CM_REJECT_INVALID_MTU:
        return "the peer's port has a smaller MTU than this one";
    case CM_REJECT_CONSUMER:
        return "the program there refused it, or has gone";
    default:
        return "InfiniBand's connection manager lists the reasons";
    }
}

/* `answer` is NULL if none came. */
static void explain_failure(const struct id *id, enum rdma_cm_event_type type,
                            const struct cm_message *answer)
{
    struct sentence sentence = {""};

    sentence_add(&sentence, "the connection %s port %u of %s ", id->port ? "to" : "from",
                 id->destination.port, net_address_format(&id->destination.ip).text);
    if (answer) {
        sentence_add(&sentence, "was rejected with reason %u: %s", answer->reason,
                     rejection_cause(answer));
    } else {
        sentence_add(&sentence, "failed (ETIMEDOUT): the peer did not answer");
        injection_explain_silence(id->cm_device->device, &id->path.remote, &sentence);
    }
    id_explain(
        id, type == RDMA_CM_EVENT_REJECTED ? "RDMA_CM_EVENT_REJECTED" : "RDMA_CM_EVENT_UNREACHABLE",
        sentence.text);
}

void id_take_notice(struct cm_connection *connection, enum cm_notice notice,
                    const struct cm_message *message)
{
    static const struct {
        enum rdma_cm_event_type type;
        int status;
        bool carries_message;
        const char *change; /* for the monitor */
    } events[CM_NOTICES] = {
        [CM_NOTICE_REPLY] = {RDMA_CM_EVENT_CONNECT_RESPONSE, 0, true, "accepted"},
        [CM_NOTICE_ESTABLISHED] = {RDMA_CM_EVENT_ESTABLISHED, 0, false, "established"},
        [CM_NOTICE_REJECTED] = {RDMA_CM_EVENT_REJECTED, 0, true, "rejected"},
        [CM_NOTICE_UNREACHABLE] = {RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT, false, "unreachable"},
        [CM_NOTICE_DISCONNECTED] = {RDMA_CM_EVENT_DISCONNECTED, 0, false, "disconnected"},
        [CM_NOTICE_DISCONNECT_TIMED_OUT] = {RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT, false,
                                            "disconnected"},
        [CM_NOTICE_TIME_WAIT_OVER] = {RDMA_CM_EVENT_TIMEWAIT_EXIT, 0, false, NULL},
        [CM_NOTICE_SIDR_ANSWER] = {RDMA_CM_EVENT_ESTABLISHED, 0, true, NULL},
    };
    struct id *id = connection->owner;
    enum rdma_cm_event_type type = events[notice].type;

    if (events[notice].change)
        publish(id, events[notice].change);
    if (id->unanswered)
        return;
    if (notice == CM_NOTICE_SIDR_ANSWER && message->reason != CM_SIDR_SUCCESS)
        type = RDMA_CM_EVENT_UNREACHABLE;
    if (type == RDMA_CM_EVENT_REJECTED || type == RDMA_CM_EVENT_UNREACHABLE)
        explain_failure(id, type, events[notice].carries_message ? message : NULL);
    if (events[notice].carries_message)
        event_post(id, type, message->reason, describe_answer(id, message));
    else
        event_post(id, type, events[notice].status, json_object());
}
