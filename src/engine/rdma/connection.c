/* Chooses a connected queue pair's link, and passes frames between that and its transport. */
#include "engine/rdma/queue_pair.h"
#include "engine/rdma/sockets.h"
#include "engine/rdma/xrc.h"

/* The path of all of an engine's queue pairs to one address. */
struct shared_path {
    struct roce_path path;
    uint64_t key;
    unsigned users;
};

static struct shared_path *get_path(struct engine *engine, const uint8_t gid[16])
{
    uint64_t key = gid_key(gid);
    struct shared_path *shared = map_get(&engine->paths, key);

    if (!shared) {
        shared = calloc(1, sizeof(*shared));
        if (!shared || map_add(&engine->paths, key, shared)) {
            free(shared);
            return NULL;
        }
        shared->key = key;
        roce_path_init(&shared->path);
    }
    shared->users++;
    return shared;
}

static void set_path(struct engine_qp *qp, struct shared_path *shared)
{
    struct shared_path *old = qp->path;

    qp->path = shared;
    roce_qp_set_path(&qp->roce, shared ? &shared->path : NULL);
    if (old && !--old->users)
        free(map_remove(&qp->engine->paths, old->key));
}

/* Packets must not overtake each other, so it leaves a link only when none of its own is on it. */
static bool may_leave_link(struct engine_qp *qp)
{
    if (!qp->link || qp->link->gone)
        return true;
    /* Those that the adapter has taken may still be delayed there. */
    if (qp->link->peer == ENGINE_UPLINK && qp->sent_until && !roce_qp_is_idle(&qp->roce))
        return false;
    return link_await_reader(&qp->engine->links, qp->link, qp->sent_until, &qp->link_waiter);
}

/* Returns false if the queue pair has to wait before it sends, as it does with no memory. */
static bool choose_link(struct engine_qp *qp)
{
    struct engine *engine = qp->engine;
    const uint8_t *gid = qp->attributes.path.destination_gid;
    uint32_t generation = engine->host->directory->generation;
    struct link *link = qp_is_xrc(qp) ? links_get(&engine->links, ENGINE_UPLINK)
                                      : engine_find_link(engine, gid, qp->attributes.peer_qpn);

    if (!link) {
        agenda_schedule(&engine->agenda, &qp->task);
        return false;
    }
    bool by_socket =
        link->peer == ENGINE_UPLINK && qp->type == QP_RC && !qp_is_xrc(qp) && sockets_reach(qp);
    bool changes = link != qp->link || by_socket != qp->by_socket;

    if (changes && !may_leave_link(qp)) {
        link_put(link);
        return qp->link->peer == ENGINE_UPLINK && list_is_empty(&qp->link_waiter.link);
    }
    if (changes) {
        qp->sent_until = 0;
        held_ack_forget(qp);
    }
    qp->by_socket = by_socket;
    link_put(qp->link);
    qp->link = link;
    qp->routed_at = generation;
    set_path(qp, link->peer == ENGINE_UPLINK && qp->type == QP_RC ? get_path(engine, gid) : NULL);
    return true;
}

void connection_follow(struct engine_qp *qp, enum qp_state previous)
{
    const struct qp_attributes *attributes = &qp->attributes;
    const struct route *path = &attributes->path;

    if (previous == QP_INIT) {
        roce_qp_init(&qp->roce, qp->type == QP_RC ? ROCE_RC : ROCE_UC, attributes->mtu);
        roce_qp_connect(&qp->roce, attributes->peer_qpn, attributes->receive_psn);
        qp->roce.responder.running = !qp_is_xrc(qp) || qp_serves_xrc_srq(qp);
        qp->status->receive_psn = attributes->receive_psn;
        qp->heard_at = 0;
        qp->icrc_peer = ICRC_PEER_NEW;
    }
    qp->roce.limits = (struct roce_limits){
        .ack_timeout = attributes->ack_timeout,
        .retries = attributes->retries,
        .rnr_retries = attributes->rnr_retries,
        .rnr_timer = attributes->rnr_timer,
        .reads_out = attributes->requester_reads,
        .reads_in = attributes->responder_reads,
    };
    if (qp->state == QP_RTS && (previous == QP_RTR || previous == QP_SQE))
        roce_qp_start(&qp->roce, qp->send_psn);
    qp->addresses_out = ring_hash_addresses(path->source_gid, path->destination_gid);
    qp->addresses_in = ring_hash_addresses(path->destination_gid, path->source_gid);
    connection_reroute(qp);
}

void connection_stop(struct engine_qp *qp)
{
    if (!qp_is_connected_type(qp) || !qp_receives(qp))
        return;
    roce_qp_stop(&qp->roce);
    held_ack_forget(qp);
    set_path(qp, NULL);
    qp->owes_ready = false;
    engine_set_eager(qp->engine, &qp->behind, false);
}

/* A posted receive ends the peer's wait at once, where that wait would be the longest by far. */
static void announce_receive(struct engine_qp *qp)
{
    if (engine_wq_is_empty(&qp->receives->ring)) {
        agenda_wait(&qp->receives->waiters, &qp->receive_waiter);
    } else if (!roce_qp_owes(&qp->roce)) {
        qp->owes_ready = false;
        operations_signal(qp, FRAME_READY, 0);
    }
}

void connection_turn(struct engine_qp *qp)
{
    uint32_t generation =
        atomic_load_explicit(&qp->engine->host->directory->generation, memory_order_relaxed);

    if (unlikely(qp->routed_at != generation || qp->link->gone || qp->link->refused) &&
        !choose_link(qp))
        return;
    if (unlikely(qp->by_socket) && held_ack_turn(qp))
        return;
    roce_qp_turn(&qp->roce);
    if (unlikely(!qp_receives(qp)))
        return;
    if (unlikely(qp->owes_ready))
        announce_receive(qp);
    engine_set_eager(qp->engine, &qp->behind,
                     qp->roce.requester.index != qp->fetched - qp->oldest ||
                         !engine_wq_is_empty(&qp->sq) || qp->draining);
}

/* The adapter checks the addresses of what it passes on, as those are all that a packet has. */
static bool is_from_peer(const struct engine_qp *qp, const struct link *link,
                         const struct arrived_frame *frame)
{
    const struct directory *directory = qp->engine->host->directory;

    return link->peer == ENGINE_UPLINK ||
           (frame->packet.source_qpn == qp->attributes.peer_qpn &&
            frame->addresses == qp->addresses_in &&
            (link == qp->link ||
             directory_find_qp(directory, qp->attributes.peer_qpn).engine == link->peer));
}

/* It follows every answer that has been sent, so the peer that reads it has missed none. */
static void owe_nothing(struct engine *engine, struct link *link,
                        const struct arrived_frame *inquiry)
{
    struct roce_packet reply = {
        .operation = FRAME_NOTHING_OWED,
        .mtu = ROCE_MIN_MTU,
        .qpn = inquiry->packet.source_qpn,
        .source_qpn = inquiry->packet.qpn,
        .msn = inquiry->packet.msn,
    };

    if (link_reserve(&engine->links, link, &reply, NULL))
        link_send(&engine->links, link, &reply, 0, NULL);
}

static void take_signal(struct engine *engine, struct engine_qp *qp, struct link *link,
                        const struct arrived_frame *frame)
{
    const struct roce_packet *signal = &frame->packet;

    if (signal->operation == FRAME_INQUIRY &&
        !(qp && is_from_peer(qp, link, frame) && roce_qp_owes(&qp->roce)))
        owe_nothing(engine, link, frame);
    if (!qp || qp->link != link || signal->source_qpn != qp->attributes.peer_qpn)
        return;
    if (signal->operation == FRAME_NOTHING_OWED)
        roce_qp_time_out(&qp->roce, signal->msn);
    else if (signal->operation == FRAME_READY)
        roce_qp_resume(&qp->roce);
}

static void take_segment(struct engine_qp *qp, struct roce_packet *segment,
                         void (*receive)(struct roce_qp *roce, struct roce_packet *segment))
{
    receive(&qp->roce, segment);
    qp->status->receive_psn = qp->roce.responder.expected & ROCE_PSN_MASK;
}

void connection_take_packets(struct engine_qp *qp, struct roce_packet *segment)
{
    qp->heard_at = engine_now(qp->engine);
    take_segment(qp, segment, roce_qp_receive_packets);
}

void connection_take(struct engine *engine, struct link *link, struct arrived_frame *frame)
{
    struct engine_qp *qp = map_get(&engine->host->qps, frame->packet.qpn);

    if (unlikely(qp && (qp->engine != engine || !qp_is_connected_type(qp) || !qp_receives(qp))))
        qp = NULL;
    if (unlikely(frame->packet.operation > ROCE_UNKNOWN) && link->peer != ENGINE_UPLINK) {
        take_signal(engine, qp, link, frame);
    } else if (unlikely(!qp)) {
        if (link->peer != ENGINE_UPLINK || !xrc_take(engine, frame))
            engine->counters->extended[EXT_PORT_UNDELIVERABLE]++;
    } else if (unlikely(!is_from_peer(qp, link, frame))) {
        engine->counters->extended[EXT_PORT_WRONG_SOURCE]++;
    } else if (link->peer != ENGINE_UPLINK) {
        take_segment(qp, &frame->packet, roce_qp_receive);
    } else if (frame->packet.operation <= ROCE_CONGESTION) {
        frame->packet.ecn = frame->addresses & ROCE_ECN_MASK;
        connection_take_packets(qp, &frame->packet);
    }
}
