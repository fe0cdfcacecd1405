/* Brings received messages and owners' requests to the connections that they are for. */
#include "cm/protocol/connection.h"

#include <errno.h>

/* The bounds on how often a peer may have us repeat a message: 0.27 s to 4.3 s. */
#define PEER_TIMEOUT_MIN 16
#define PEER_TIMEOUT_MAX 20
#define REPLY_HOP_LIMIT 255

/* Answers a message that has no connection, and keeps nothing. */
static void answer_alone(struct cm_agent *agent, const struct cm_path *path,
                         const struct cm_message *message, enum cm_kind kind, uint16_t reason)
{
    uint8_t mad[CM_MAD_SIZE];
    struct cm_message answer = {
        .kind = kind,
        .transaction = message->transaction,
        .local_id = message->remote_id,
        .remote_id = message->local_id,
        .service_id = message->service_id,
        .guid = agent->guid,
        .subject = message->kind == CM_REQ ? CM_ABOUT_REQ : CM_ABOUT_REP,
        .reason = reason,
    };

    cm_message_encode(&answer, mad);
    cm_agent_send(agent, path, mad);
}

/* A peer that offers a connected queue pair anew has lost that connection, so it is ended here. */
static bool end_stale(struct cm_agent *agent, const struct cm_path *path,
                      const struct cm_message *message)
{
    struct cm_connection *stale = cm_find_by_qp(agent, &path->remote, message);

    if (!stale)
        return false;
    agent->counters.stale++;
    cm_step(stale, CM_INPUT_STALE, NULL);
    return true;
}

/* Returns 0 and turns `path` into the one that the REQ asks for, or the reason to reject it. */
static int check_req(struct cm_agent *agent, struct cm_path *path, const struct cm_message *req)
{
    struct cm_path asked = req->path;

    asked.local = req->path.remote;
    asked.remote = req->path.local;
    if (!IN6_ARE_ADDR_EQUAL(&asked.local, &path->local) ||
        !IN6_ARE_ADDR_EQUAL(&asked.remote, &path->remote))
        return CM_REJECT_INVALID_GID;
    if (req->transport > CM_TRANSPORT_UC && req->transport != CM_TRANSPORT_XRC)
        return CM_REJECT_INVALID_TRANSPORT;
    if (end_stale(agent, path, req))
        return CM_REJECT_STALE;
    if (!asked.hop_limit)
        asked.hop_limit = path->hop_limit;
    *path = asked;
    return 0;
}

static int offer_request(struct cm_agent *agent, const struct cm_path *path,
                         const struct cm_message *request)
{
    struct cm_connection *connection = cm_connection_new(agent, path);
    int verdict = CM_REQUEST_BUSY;

    if (!connection)
        return verdict;
    connection->transaction = request->transaction;
    connection->service_id = request->service_id;
    if (request->kind == CM_REQ) {
        connection->timeout = MAX(PEER_TIMEOUT_MIN, MIN(request->local_timeout, PEER_TIMEOUT_MAX));
        connection->max_retries = request->max_retries;
    }
    if (cm_connection_learn_peer(connection, request) == 0) {
        cm_enter(connection, request->kind == CM_REQ ? CM_REQ_RECEIVED : CM_SIDR_RECEIVED);
        verdict = agent->ops->request(connection, request);
    }
    if (verdict)
        cm_connection_free(connection);
    return verdict;
}

static void take_request(struct cm_agent *agent, struct cm_path path,
                         const struct cm_message *request)
{
    int verdict = request->kind == CM_REQ ? check_req(agent, &path, request) : 0;

    if (!verdict)
        verdict = offer_request(agent, &path, request);
    if (verdict)
        agent->counters.refused++;
    if (verdict > 0 && request->kind == CM_REQ)
        answer_alone(agent, &path, request, CM_REJ, verdict);
    else if (verdict > 0)
        answer_alone(agent, &path, request, CM_SIDR_REP, CM_SIDR_UNSUPPORTED);
}

static void take_first_reply(struct cm_connection *connection, const struct cm_message *rep)
{
    bool stale = end_stale(connection->agent, &connection->path, rep);

    /* On failure the peer sends it again. */
    if (cm_connection_learn_peer(connection, rep) == 0)
        cm_step(connection, stale ? CM_INPUT_STALE : CM_REP, stale ? NULL : rep);
}

/* Only the peer's own address, with both IDs right, reaches a connection. */
static struct cm_connection *find_connection(struct cm_agent *agent, const struct in6_addr *source,
                                             const struct cm_message *message)
{
    if (!message->remote_id)
        return message->kind == CM_REQ || message->kind == CM_SIDR_REQ || message->kind == CM_REJ
                   ? cm_find_by_peer(agent, source, message->local_id)
                   : NULL;
    struct cm_connection *found = map_get(&agent->by_id, message->remote_id);

    if (!found || found->state == CM_CLOSED || !IN6_ARE_ADDR_EQUAL(&found->path.remote, source))
        return NULL;
    if (found->peer_key && found->remote_id != message->local_id)
        return NULL;
    if (message->kind == CM_DREQ && message->terms.qpn != found->local.qpn)
        return NULL;
    return found;
}

void cm_agent_receive(struct cm_agent *agent, const struct in6_addr *source,
                      const struct in6_addr *destination, const uint8_t *mad, size_t length)
{
    struct cm_path back = {.local = *destination, .remote = *source, .hop_limit = REPLY_HOP_LIMIT};
    struct cm_message message;

    agent->counters.received++;
    if (!cm_message_decode(mad, length, &message)) {
        agent->counters.malformed++;
        return;
    }
    struct cm_connection *connection = find_connection(agent, source, &message);

    if (!connection && (message.kind == CM_REQ || message.kind == CM_SIDR_REQ))
        take_request(agent, back, &message);
    else if (!connection && message.kind == CM_REP)
        answer_alone(agent, &back, &message, CM_REJ, CM_REJECT_INVALID_ID);
    else if (!connection && message.kind == CM_DREQ)
        answer_alone(agent, &back, &message, CM_DREP, 0);
    else if (connection && connection->state == CM_REQ_SENT && message.kind == CM_REP)
        take_first_reply(connection, &message);
    else if (!connection || !cm_step(connection, message.kind, &message))
        agent->counters.duplicates++;
}

static void set_terms(struct cm_connection *connection, const struct cm_terms *terms)
{
    uint32_t psn = connection->local.psn;

    connection->local = *terms;
    connection->local.psn = psn;
}

int cm_connect(struct cm_agent *agent, const struct cm_message *request, void *owner,
               struct cm_connection **out)
{
    struct cm_connection *connection = cm_connection_new(agent, &request->path);
    struct cm_message message = *request;

    if (!connection)
        return -ENOMEM;
    connection->owner = owner;
    connection->transaction = agent->ops->random(agent);
    connection->service_id = request->service_id;
    set_terms(connection, &request->terms);

    message.transaction = connection->transaction;
    message.local_id = connection->local_id;
    message.guid = agent->guid;
    message.terms = connection->local;
    message.local_timeout = message.remote_timeout = connection->timeout;
    message.max_retries = connection->max_retries;
    cm_message_encode(&message, connection->sent);
    cm_agent_send(agent, &connection->path, connection->sent);
    cm_enter(connection, request->kind == CM_REQ ? CM_REQ_SENT : CM_SIDR_SENT);
    *out = connection;
    return 0;
}

int cm_accept(struct cm_connection *connection, const struct cm_message *answer)
{
    if (connection->state == CM_REQ_RECEIVED || connection->state == CM_SIDR_RECEIVED)
        set_terms(connection, &answer->terms);
    return cm_step(connection, CM_INPUT_ACCEPT, answer) ? 0 : -EINVAL;
}

int cm_reject(struct cm_connection *connection, const struct cm_message *answer)
{
    return cm_step(connection, CM_INPUT_REJECT, answer) ? 0 : -EINVAL;
}

int cm_disconnect(struct cm_connection *connection)
{
    return cm_step(connection, CM_INPUT_DISCONNECT, NULL) ? 0 : -EINVAL;
}

int cm_establish(struct cm_connection *connection)
{
    return cm_step(connection, CM_INPUT_ESTABLISH, NULL) ? 0 : -EINVAL;
}

void cm_release(struct cm_connection *connection)
{
    connection->owner = NULL;
    if (connection->state == CM_CLOSED)
        cm_connection_free(connection);
    else
        cm_step(connection, CM_INPUT_RELEASE, NULL);
}
