/* Passes frames between engines and the wire, and holds each to what the firmware knows. */
#include <stdlib.h>
#include <unistd.h>

#include "fabric/fabric.h"
#include "mana/wqe.h"

enum {
    PACKETS_A_TURN = 60, /* then the sockets get a look, for a NAK that makes the rest useless */
    DRAIN_TURNS = RING_UPLINK_BYTES / FRAME_UNIT / PACKETS_A_TURN,
};

static void count(struct fabric *fabric, enum ext_port_counter counter)
{
    fabric->counters.extended[counter]++;
}

static bool is_connected_type(const struct fabric_qp *qp)
{
    return qp->type != QP_UD && qp->type != QP_GSI;
}

static bool may_send_datagram(const struct fabric_qp *qp, struct arrived_frame *frame)
{
    uint32_t qkey = frame->packet.qkey;

    frame->route.ipv6 = !gid_is_ipv4(frame->route.source_gid);
    return !is_connected_type(qp) &&
           frame->route.ipv6 != gid_is_ipv4(frame->route.destination_gid) &&
           directory_has_address(qp->member->fabric->directory, frame->route.source_gid) &&
           (!(qkey & QKEY_PRIVILEGED) ||
            qkey == (qp->type == QP_GSI ? MANA_GSI_QKEY : qp->attributes.qkey));
}

/* A packet names no source queue pair, so one for this device is checked before it becomes one. */
static bool may_send_connected(const struct fabric_qp *qp, const struct roce_packet *packet)
{
    const struct fabric *fabric = qp->member->fabric;
    const struct fabric_qp *peer =
        directory_has_address(fabric->directory, qp->attributes.path.destination_gid)
            ? fabric_find_qp(fabric, packet->qpn)
            : NULL;

    return is_connected_type(qp) && packet->service != ROCE_XRC && qp->attributes.mtu &&
           packet->qpn == qp->attributes.peer_qpn &&
           (!peer || !peer->attributes.mtu || peer->attributes.peer_qpn == qp->qpn);
}

/* Returns the number of packets, or 0 if the queue pair may not send that. */
static unsigned send_checked(const struct fabric_qp *qp, struct arrived_frame *frame)
{
    struct fabric *fabric = qp->member->fabric;
    struct roce_packet *packet = &frame->packet;

    if (packet->service == ROCE_UD) {
        if (!may_send_datagram(qp, frame))
            return 0;
        fabric->counters.extended[EXT_PORT_MULTICAST_SENT] +=
            gid_is_group(frame->route.destination_gid);
        return wire_send(fabric->wire, &frame->route, packet);
    }
    if (qp->type == QP_XRC_SRQ)
        return xrc_answer(qp, packet);
    struct roce_packet sent = *packet;

    if (qp->type == QP_XRC_SEND && packet->operation < ROCE_LOCAL) {
        sent.srq = packet->qpn;
        sent.qpn = packet->qpn = qp->attributes.peer_qpn;
        sent.service = ROCE_XRC;
    }
    return may_send_connected(qp, packet) ? wire_send(fabric->wire, &qp->attributes.path, &sent)
                                          : 0;
}

/* Returns the number of packets, and at least 1. */
static unsigned send_frame(struct uplink *uplink)
{
    struct fabric *fabric = uplink->member->fabric;
    struct arrived_frame frame;
    struct roce_packet *packet = &frame.packet;
    bool well_formed = ring_take(&uplink->ring, &frame);
    const struct fabric_qp *qp = fabric_find_qp(fabric, packet->source_qpn);
    bool datagram = packet->service == ROCE_UD;
    unsigned packets = 0;

    if (packet->operation == FRAME_SKIP)
        return 1;
    packet->ecn = !datagram && frame.addresses ? ROCE_ECN_CAPABLE : ROCE_ECN_NONE;
    if (!well_formed || (packet->operation >= ROCE_UNKNOWN && packet->operation != ROCE_CONGESTION))
        count(fabric, EXT_PORT_MALFORMED);
    else if (!qp || qp->member != uplink->member || !(packets = send_checked(qp, &frame)))
        count(fabric, EXT_PORT_WRONG_SOURCE);
    return MAX(packets, 1);
}

static void flush(struct uplink *uplink)
{
    if (ring_flush(&uplink->ring))
        member_wake(uplink->member);
}

/* Returns whether there was anything. */
static bool send_some(struct uplink *uplink)
{
    unsigned packets = 0;

    while (packets < PACKETS_A_TURN && ring_has_input(&uplink->ring))
        packets += send_frame(uplink);
    if (packets) {
        flush(uplink);
        wire_flush(uplink->member->fabric->wire);
    }
    return packets;
}

void uplink_drain(struct uplink *uplink)
{
    uint64_t end = uplink ? uplink->ring.in.read + uplink->ring.size : 0;

    for (int turn = 0;
         uplink && turn < DRAIN_TURNS && uplink->ring.in.read < end && send_some(uplink); turn++)
        continue;
}

void uplink_wake(struct uplink *uplink)
{
    if (uplink && list_is_empty(&uplink->awake))
        list_append(&uplink->member->fabric->awake, &uplink->awake);
}

static void poll_uplinks(struct loop_poller *poller)
{
    struct fabric *fabric = container_of(poller, struct fabric, poller);

    list_for_each (uplink, &fabric->awake, struct uplink, awake) {
        if (send_some(uplink))
            fabric->loop->linger.source = &fabric->score;
    }
}

static bool prepare_to_sleep(struct loop_poller *poller)
{
    struct fabric *fabric = container_of(poller, struct fabric, poller);

    list_for_each_safe (uplink, &fabric->awake, struct uplink, awake) {
        if (ring_has_input(&uplink->ring))
            return false;
        ring_ask_for_wake(&uplink->ring, RING_ASLEEP, false);
        atomic_thread_fence(memory_order_seq_cst);
        if (ring_has_input(&uplink->ring))
            return false;
        list_remove(&uplink->awake);
    }
    return true;
}

void uplinks_init(struct fabric *fabric)
{
    fabric->score.span_ns = LINGER_CALL_NS;
    list_init(&fabric->awake);
    list_init(&fabric->unflushed);
    fabric->poller = (struct loop_poller){poll_uplinks, prepare_to_sleep};
    fabric->loop->poller = &fabric->poller;
}

struct uplink *uplink_get(struct member *member, uint32_t engine)
{
    struct uplink **place = &member->uplinks[engine_id_index(engine)];

    if (likely(*place) || list_is_empty(&member->link) || !member_has_room(member))
        return *place;
    struct uplink *uplink = malloc(sizeof(*uplink));
    int fd = uplink ? ring_make_file(RING_UPLINK_BYTES) : -1;

    if (fd < 0) {
        free(uplink);
        return NULL;
    }
    *uplink = (struct uplink){.member = member, .watchdog.expired = stopped_look};
    list_init(&uplink->awake);
    list_init(&uplink->unflushed);
    list_init(&uplink->unanswered);
    if (ring_open(&uplink->ring, fd, ENGINE_UPLINK, engine) == 0 &&
        member_give_link(member, engine, ENGINE_UPLINK, false, fd))
        uplink_wake(*place = uplink);
    else
        uplink_destroy(uplink);
    close(fd);
    return *place;
}

void uplink_destroy(struct uplink *uplink)
{
    if (!uplink)
        return;
    while (!list_is_empty(&uplink->unanswered))
        list_remove(uplink->unanswered.next);
    agenda_cancel_timer(&uplink->member->fabric->loop->agenda, &uplink->watchdog);
    list_remove(&uplink->awake);
    list_remove(&uplink->unflushed);
    ring_close(&uplink->ring);
    free(uplink);
}

bool uplink_put(struct uplink *uplink, const struct route *route, const struct roce_packet *packet)
{
    struct fabric *fabric = uplink->member->fabric;
    struct roce_packet frame = *packet;

    if (frame.service == ROCE_XRC)
        frame.service = ROCE_RC;
    if (frame.operation == ROCE_UNKNOWN)
        frame.syndrome = frame.opcode;
    bool has_room = ring_reserve(&uplink->ring, &frame);

    if (!has_room) {
        ring_insist(&uplink->ring);
        count(fabric, EXT_PORT_RECEIVE_OVERFLOWS);
    } else {
        if (frame.length)
            memcpy(frame.payload, packet->payload, frame.length);
        ring_send(&uplink->ring, &frame, frame.ecn, frame.service == ROCE_UD ? route : NULL);
    }
    if (list_is_empty(&uplink->unflushed))
        list_append(&fabric->unflushed, &uplink->unflushed);
    return has_room;
}

void uplinks_deliver(void *owner, const struct route *route, const struct roce_packet *packet)
{
    struct fabric *fabric = owner;
    struct fabric_qp *qp = fabric_find_qp(fabric, packet->qpn);
    bool datagram = packet->service == ROCE_UD;
    struct uplink *uplink;

    if (unlikely(gid_is_group(route->destination_gid))) {
        groups_deliver(fabric, route, *packet);
    } else if (!qp || datagram == is_connected_type(qp) || (!datagram && !qp->attributes.mtu)) {
        count(fabric, EXT_PORT_UNDELIVERABLE);
    } else if ((packet->service == ROCE_XRC) != (qp->type >= QP_XRC_SEND) &&
               packet->operation != ROCE_CONGESTION) {
        count(fabric, EXT_PORT_UNEXPECTED);
    } else if (!datagram && !route_is_reverse(route, &qp->attributes.path)) {
        count(fabric, EXT_PORT_WRONG_SOURCE);
    } else if (!datagram && !roce_icrc_fits_peer(&qp->icrc_peer, packet->identification)) {
        count(fabric, EXT_PORT_ICRC_ERRORS);
    } else if (qp->type == QP_XRC_RECV) {
        xrc_deliver(qp, packet);
    } else if (!(uplink = uplink_get(qp->member, qp->entry.engine))) {
        count(fabric, EXT_PORT_RECEIVE_OVERFLOWS);
    } else {
        uplink_put(uplink, route, packet);
        if (qp->type == QP_RC && packet->service == ROCE_RC && packet->operation < ROCE_LOCAL)
            stopped_watch(uplink, qp, packet->psn);
    }
}

void uplinks_flush(void *owner)
{
    struct fabric *fabric = owner;

    list_for_each_safe (uplink, &fabric->unflushed, struct uplink, unflushed) {
        list_remove(&uplink->unflushed);
        flush(uplink);
        uplink_wake(uplink);
        fabric->loop->linger.source = &fabric->score;
    }
}
