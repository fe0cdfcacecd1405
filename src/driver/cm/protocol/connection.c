/* Keeps an agent's connections: how they are found, and their timers. */
#include "cm/protocol/connection.h"

#include <errno.h>
#include <stdlib.h>

#define TIMEOUT_UNIT_NS 4096ULL
#define PSN_MASK 0xffffff

void cm_agent_init(struct cm_agent *agent, const struct cm_agent_ops *ops, uint64_t guid)
{
    *agent = (struct cm_agent){.ops = ops, .guid = guid, .wake_ns = UINT64_MAX};
    agent->hash_seed = ops->random(agent);
    list_init(&agent->connections);
    for (size_t i = 0; i < ARRAY_SIZE(agent->timers); i++)
        list_init(&agent->timers[i]);
}

void cm_agent_clear(struct cm_agent *agent)
{
    list_for_each_safe (connection, &agent->connections, struct cm_connection, link)
        cm_connection_free(connection);
    map_clear(&agent->by_id);
    map_clear(&agent->by_peer);
    map_clear(&agent->by_qp);
}

struct cm_connection *cm_connection_new(struct cm_agent *agent, const struct cm_path *path)
{
    struct cm_connection *connection =
        agent->by_id.count < CM_MAX_CONNECTIONS ? calloc(1, sizeof(*connection)) : NULL;
    int error;

    if (!connection)
        return NULL;
    do {
        uint64_t bits = agent->ops->random(agent);

        connection->local_id = (uint32_t)bits;
        connection->local.psn = (bits >> 32) & PSN_MASK;
        error = (uint32_t)bits ? map_add(&agent->by_id, (uint32_t)bits, connection) : -EEXIST;
    } while (error == -EEXIST);
    if (error < 0) {
        free(connection);
        return NULL;
    }
    agent->counters.opened++;
    connection->agent = agent;
    connection->path = *path;
    connection->timeout = CM_RESPONSE_TIMEOUT;
    connection->max_retries = CM_MAX_RETRIES;
    list_init(&connection->timer);
    list_append(&agent->connections, &connection->link);
    return connection;
}

void cm_connection_free(struct cm_connection *connection)
{
    cm_connection_forget_qp(connection);
    cm_connection_forget_peer(connection);
    map_remove(&connection->agent->by_id, connection->local_id);
    list_remove(&connection->timer);
    list_remove(&connection->link);
    connection->agent->counters.closed++;
    free(connection);
}

/* Seeded, so that a peer cannot choose keys that crowd a map. Never 0. */
static uint64_t key_of(const struct cm_agent *agent, const struct in6_addr *peer, uint32_t number)
{
    uint64_t hash = agent->hash_seed;

    for (size_t i = 0; i <= ARRAY_SIZE(peer->s6_addr32); i++) {
        hash ^= i < ARRAY_SIZE(peer->s6_addr32) ? peer->s6_addr32[i] : number;
        hash *= 0xff51afd7ed558ccdULL;
        hash ^= hash >> 29;
    }
    return hash ? hash : 1;
}

int cm_connection_learn_peer(struct cm_connection *connection, const struct cm_message *message)
{
    struct cm_agent *agent = connection->agent;
    uint64_t peer_key = key_of(agent, &connection->path.remote, message->local_id);
    uint64_t qp_key = key_of(agent, &connection->path.remote, message->terms.qpn);
    int error = map_add(&agent->by_peer, peer_key, connection);

    if (error < 0)
        return error;
    connection->peer_key = peer_key;
    connection->remote_id = message->local_id;
    connection->remote_guid = message->guid;
    connection->remote = message->terms;
    /* Without this entry only the check for a stale connection is lost. */
    if (message->kind != CM_SIDR_REQ && map_add(&agent->by_qp, qp_key, connection) == 0)
        connection->qp_key = qp_key;
    return 0;
}

struct cm_connection *cm_find_by_peer(const struct cm_agent *agent, const struct in6_addr *peer,
                                      uint32_t remote_id)
{
    struct cm_connection *found = map_get(&agent->by_peer, key_of(agent, peer, remote_id));

    if (!found || found->remote_id != remote_id || !IN6_ARE_ADDR_EQUAL(&found->path.remote, peer))
        return NULL;
    return found;
}

struct cm_connection *cm_find_by_qp(const struct cm_agent *agent, const struct in6_addr *peer,
                                    const struct cm_message *message)
{
    struct cm_connection *found = map_get(&agent->by_qp, key_of(agent, peer, message->terms.qpn));

    if (!found || found->remote.qpn != message->terms.qpn || found->remote_guid != message->guid ||
        !IN6_ARE_ADDR_EQUAL(&found->path.remote, peer))
        return NULL;
    return found;
}

void cm_connection_forget_qp(struct cm_connection *connection)
{
    if (connection->qp_key)
        map_remove(&connection->agent->by_qp, connection->qp_key);
    connection->qp_key = 0;
}

void cm_connection_forget_peer(struct cm_connection *connection)
{
    if (connection->peer_key)
        map_remove(&connection->agent->by_peer, connection->peer_key);
    connection->peer_key = 0;
}

static void wake_by(struct cm_agent *agent, uint64_t time_ns)
{
    if (time_ns >= agent->wake_ns)
        return;
    agent->wake_ns = time_ns;
    agent->ops->wake_at(agent, time_ns);
}

void cm_connection_set_timer(struct cm_connection *connection, uint8_t timeout)
{
    struct cm_agent *agent = connection->agent;

    timeout = MIN(timeout, CM_SERVICE_TIMEOUT);
    connection->deadline_ns = agent->ops->now_ns(agent) + (TIMEOUT_UNIT_NS << timeout);
    list_remove(&connection->timer);
    list_append(&agent->timers[timeout], &connection->timer);
    wake_by(agent, connection->deadline_ns);
}

void cm_agent_expire(struct cm_agent *agent)
{
    uint64_t now = agent->ops->now_ns(agent);

    agent->wake_ns = UINT64_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(agent->timers); i++) {
        struct cm_connection *first;

        while ((first = list_first(&agent->timers[i], struct cm_connection, timer)) &&
               first->deadline_ns <= now) {
            list_remove(&first->timer);
            cm_timer_ended(first);
        }
        if (first)
            wake_by(agent, first->deadline_ns);
    }
}

void cm_agent_send(struct cm_agent *agent, const struct cm_path *path, const uint8_t *mad)
{
    agent->counters.sent++;
    agent->ops->send(agent, path, mad);
}
