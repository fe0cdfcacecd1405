/* Follows a connected queue pair's life in the engine with one in the transport. */
#include "wire/connection.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"

struct peer {
    struct roce_path path;
    uint64_t key;
    unsigned users;
};

_Static_assert((int)QP_READS_MAX <= (int)ROCE_MAX_READS, "the responder keeps every open read");

static struct peer *peer_get(struct wire *wire, const uint8_t gid[16])
{
    uint64_t key = gid_key(gid);
    struct peer *peer = map_get(&wire->peers, key);

    if (!peer) {
        peer = calloc(1, sizeof(*peer));
        if (!peer || map_add(&wire->peers, key, peer)) {
            free(peer);
            return NULL;
        }
        peer->key = key;
        roce_path_init(&peer->path);
    }
    peer->users++;
    return peer;
}

static void peer_put(struct wire *wire, struct peer *peer)
{
    if (!--peer->users)
        free(map_remove(&wire->peers, peer->key));
}

static void timer_expired(struct loop_timer *timer)
{
    struct wire_qp *connection = container_of(timer, struct wire_qp, timer);
    struct wire *wire = connection->wire;

    wire->port.now = clock_now_ns();
    roce_qp_expire(&connection->roce);
    loop_schedule(wire->setup.loop, &wire->task);
}

static void modified(struct qp *qp, enum qp_state previous)
{
    struct wire_qp *connection = qp->carrier_state;
    const struct qp_attributes *attributes = &qp->attributes;

    connection->roce.limits = (struct roce_limits){
        .ack_timeout = attributes->ack_timeout,
        .retries = attributes->retries,
        .rnr_retries = attributes->rnr_retries,
        .rnr_timer = attributes->rnr_timer,
        .reads_out = attributes->requester_reads,
        .reads_in = attributes->responder_reads,
    };
    if ((qp->state == QP_RTS || qp->state == QP_SQD) && (previous == QP_RTR || previous == QP_SQE))
        roce_qp_start(&connection->roce, qp->send_psn);
    roce_qp_schedule(&connection->roce);
    loop_schedule(connection->wire->setup.loop, &connection->wire->task);
}

static int open_qp(struct carrier *carrier, struct qp *qp)
{
    struct wire *wire = container_of(carrier, struct wire, carrier);
    struct wire_qp *connection = calloc(1, sizeof(*connection));
    struct peer *peer = connection ? peer_get(wire, qp->attributes.path.destination_gid) : NULL;

    if (!peer) {
        free(connection);
        return -ENOMEM;
    }
    connection->wire = wire;
    connection->qp = qp;
    connection->peer = peer;
    connection->timer.expired = timer_expired;
    roce_qp_init(&connection->roce, &wire->port, qp->type == QP_RC ? ROCE_RC : ROCE_UC,
                 qp->attributes.mtu);
    roce_qp_connect(&connection->roce, &peer->path, qp->attributes.peer_qpn, qp->receive_psn);
    connection->roce.responder.msn = qp->msn;
    qp->carrier_state = connection;
    modified(qp, QP_RTR);
    return 0;
}

static void sync_qp(struct qp *qp)
{
    const struct wire_qp *connection = qp->carrier_state;

    qp->receive_psn = connection->roce.responder.expected & ROCE_PSN_MASK;
    qp->msn = connection->roce.responder.msn & ROCE_PSN_MASK;
}

static void close_qp(struct qp *qp)
{
    struct wire_qp *connection = qp->carrier_state;
    struct wire *wire = connection->wire;

    sync_qp(qp);
    roce_qp_stop(&connection->roce);
    loop_cancel_timer(wire->setup.loop, &connection->timer);
    qp->carrier_state = NULL;
    list_append(&wire->closed, &connection->link);
    loop_schedule(wire->setup.loop, &wire->task);
}

void connection_free_closed(struct wire *wire)
{
    list_for_each_safe (connection, &wire->closed, struct wire_qp, link) {
        loop_cancel_timer(wire->setup.loop, &connection->timer);
        peer_put(wire, connection->peer);
        free(connection);
    }
    list_init(&wire->closed);
}

static void run(struct qp *qp)
{
    struct wire_qp *connection = qp->carrier_state;

    roce_qp_schedule(&connection->roce);
    wire_pump(connection->wire);
}

static bool is_idle(const struct qp *qp)
{
    const struct wire_qp *connection = qp->carrier_state;

    return roce_qp_is_idle(&connection->roce);
}

void connection_fill_carrier(struct carrier *carrier)
{
    carrier->open = open_qp;
    carrier->close = close_qp;
    carrier->modified = modified;
    carrier->run = run;
    carrier->is_idle = is_idle;
    carrier->sync = sync_qp;
}
