/*
 * XRC receive queue pairs. A request may name any SRQ of the domain, and only that SRQ's program
 * can carry it out. So the SRQs take turns: one holds the connection, and answers as an RC
 * responder. A request for another waits here until the holder's answers show that all before it
 * are done. A repeated request goes back to the SRQ that it names, which has kept its answer.
 */
#include <errno.h>
#include <stdlib.h>

#include "extension/event.h"
#include "fabric/fabric.h"
#include "mana/cqe.h"

enum {
    HELD_BY_TARGET = 1024, /* past these a packet is as good as lost */
    HELD_BY_DEVICE = 4096,
};

struct held_packet {
    struct list link;
    struct roce_packet packet;
    uint8_t payload[];
};

struct xrc_target {
    struct fabric_qp *qp;
    struct qp_status *status; /* ours alone. All before its `receive_psn` has been answered. */
    uint32_t passed;          /* the PSN after those that the holder has been given in order */
    uint32_t msn;
    uint32_t holder;   /* an SRQ's number, or 0 */
    bool nak_sent;     /* for `receive_psn` */
    struct map served; /* the SRQs that have had a turn, by number */
    struct list held;
    uint32_t held_count;
};

/* Negative if `psn` comes before `from`. */
static int32_t distance(uint32_t from, uint32_t psn)
{
    return (int32_t)((psn - from + ROCE_PSN_HALF) & ROCE_PSN_MASK) - ROCE_PSN_HALF;
}

static struct fabric *fabric_of(const struct xrc_target *target)
{
    return target->qp->member->fabric;
}

static void tell_firmware(const struct xrc_target *target, struct notice notice)
{
    notice.engine = target->qp->entry.engine;
    member_hear(target->qp->member, &notice);
}

static void raise_event(const struct xrc_target *target, enum ext_event event)
{
    tell_firmware(target, (struct notice){NOTICE_EVENT, .event = {event, target->qp->qpn}});
}

static struct fabric_qp *find_srq(const struct xrc_target *target, uint32_t number)
{
    struct fabric_qp *srq = fabric_find_qp(fabric_of(target), number);

    return srq && srq->type == QP_XRC_SRQ && srq->xrc_domain == target->qp->xrc_domain ? srq : NULL;
}

/* Returns false if the frame is lost. */
static bool put(const struct xrc_target *target, const struct fabric_qp *srq,
                struct roce_packet frame)
{
    struct uplink *uplink = uplink_get(srq->member, srq->entry.engine);

    if (!uplink)
        return false;
    frame.qpn = srq->qpn;
    frame.source_qpn = target->qp->qpn;
    return uplink_put(uplink, NULL, &frame);
}

static bool send_turn(const struct xrc_target *target, const struct fabric_qp *srq, uint8_t flags)
{
    const struct qp_attributes *attributes = &target->qp->attributes;

    return put(target, srq,
               (struct roce_packet){
                   .operation = FRAME_TURN,
                   .flags = flags,
                   .syndrome = attributes->rnr_timer,
                   .mtu = attributes->mtu,
                   .psn = target->status->receive_psn,
                   .msn = target->msn,
                   .rkey = attributes->access,
                   .dma_length = attributes->responder_reads,
               });
}

static void tell_served(const struct xrc_target *target, uint8_t flags)
{
    size_t cursor = 0;

    for (const struct fabric_qp *srq; (srq = map_next(&target->served, &cursor));)
        send_turn(target, srq, flags);
    uplinks_flush(fabric_of(target));
}

static bool give_turn(struct xrc_target *target, struct fabric_qp *srq)
{
    bool known = map_get(&target->served, srq->qpn);

    if (!send_turn(target, srq, TURN_STARTS | (known ? 0 : TURN_FORGETS)) ||
        (!known && map_add(&target->served, srq->qpn, srq)))
        return false;
    fabric_of(target)->counters.extended[EXT_PORT_XRC_SWITCHES] += target->holder != 0;
    target->holder = srq->qpn;
    return true;
}

static void reply(const struct xrc_target *target, uint8_t syndrome, uint32_t psn)
{
    const struct roce_packet packet = {
        .service = ROCE_XRC,
        .operation = ROCE_ACKNOWLEDGE,
        .flags = ROCE_ONLY,
        .syndrome = syndrome,
        .mtu = ROCE_MIN_MTU,
        .qpn = target->qp->attributes.peer_qpn,
        .psn = psn,
        .msn = target->msn,
    };

    wire_send(fabric_of(target)->wire, &target->qp->attributes.path, &packet);
    wire_flush(fabric_of(target)->wire);
}

static void drop(struct xrc_target *target, struct held_packet *held)
{
    list_remove(&held->link);
    target->held_count--;
    fabric_of(target)->xrc_held--;
    free(held);
}

static void drop_held(struct xrc_target *target)
{
    list_for_each_safe (held, &target->held, struct held_packet, link)
        drop(target, held);
}

static void hold(struct xrc_target *target, const struct roce_packet *packet)
{
    struct fabric *fabric = fabric_of(target);
    struct held_packet *held =
        target->held_count < HELD_BY_TARGET && fabric->xrc_held < HELD_BY_DEVICE
            ? malloc(sizeof(*held) + packet->length)
            : NULL;

    if (!held) {
        fabric->counters.extended[EXT_PORT_RECEIVE_OVERFLOWS]++;
        return;
    }
    held->packet = *packet;
    held->packet.payload = memcpy(held->payload, packet->payload, packet->length);
    list_append(&target->held, &held->link);
    target->held_count++;
    fabric->xrc_held++;
}

/* Ends all work, and has the SRQs forget the connection. */
static void stop(struct xrc_target *target, enum qp_state state)
{
    target->status->state = state;
    tell_served(target, TURN_FORGETS);
    map_clear(&target->served);
    list_remove(&target->qp->unanswered);
    target->holder = 0;
}

static void fail(struct xrc_target *target, uint8_t nak)
{
    target->status->counters[EXT_QP_COUNTER_ERRORS]++;
    stop(target, QP_ERR);
    raise_event(target, nak == ROCE_NAK_INVALID_REQUEST ? EXT_EVENT_QP_INVALID_REQUEST
                        : nak == ROCE_NAK_ACCESS        ? EXT_EVENT_QP_ACCESS_ERROR
                                                        : EXT_EVENT_QP_FATAL);
}

static void refuse(struct xrc_target *target, const struct roce_packet *request)
{
    const struct qp_attributes *attributes = &target->qp->attributes;
    struct ext_fault fault = {
        .qpn = target->qp->qpn,
        .peer_qpn = attributes->peer_qpn,
        .reason = EXT_FAULT_XRC_QUEUE,
        .code = MANA_ERROR_REQUEST_OPCODE,
        .operation = EXT_FAULT_NO_OPERATION,
        .flags = EXT_FAULT_RESPONDER,
        .psn = request->psn,
        .detail = {request->srq},
    };

    memcpy(fault.peer_gid, attributes->path.destination_gid, sizeof(fault.peer_gid));
    tell_firmware(target, (struct notice){NOTICE_FAULT, .fault = fault});
    fail(target, ROCE_NAK_INVALID_REQUEST);
    reply(target, ROCE_NAK_INVALID_REQUEST, request->psn);
}

/* Also for a request that found the ring full, as it stays while the program is stopped. */
static void await_answer(const struct xrc_target *target, const struct fabric_qp *srq, uint32_t psn)
{
    struct uplink *uplink = uplink_get(srq->member, srq->entry.engine);

    if (uplink)
        stopped_watch(uplink, target->qp, psn);
}

static void pass(struct xrc_target *target, const struct fabric_qp *srq,
                 const struct roce_packet *request)
{
    uint32_t end =
        request->psn + (request->operation == ROCE_READ
                            ? roce_packet_count(request->dma_length, target->qp->attributes.mtu)
                            : roce_segment_packets(request));
    bool passed = put(target, srq, *request);

    await_answer(target, srq, request->psn);
    if (passed && distance(target->passed, request->psn) <= 0 && distance(target->passed, end) > 0)
        target->passed = end & ROCE_PSN_MASK;
}

/* Deals with a request, or returns false if it has to wait for the holder. */
static bool admit(struct xrc_target *target, const struct roce_packet *request)
{
    uint64_t *counters = fabric_of(target)->counters.mana;
    struct fabric_qp *srq = find_srq(target, request->srq);
    uint32_t expected = target->status->receive_psn;
    int32_t ahead = distance(expected, request->psn);

    if (target->status->state == QP_ERR)
        return true;
    target->nak_sent &= ahead != 0;
    if (srq &&
        (ahead < 0 ? map_get(&target->served, srq->qpn) != NULL : srq->qpn == target->holder)) {
        pass(target, srq, request);
        return true;
    }
    if (ahead < 0) {
        counters[MANA_COUNTER_DUPLICATE_REQUEST]++;
        if (request->operation <= ROCE_WRITE)
            reply(target, ROCE_ACK, request->psn); /* its SRQ has gone since */
    } else if (ahead > 0) {
        if (!target->nak_sent && target->passed != expected)
            return false;
        counters[MANA_COUNTER_OUT_OF_SEQUENCE]++;
        if (!target->nak_sent)
            reply(target, ROCE_NAK_SEQUENCE, expected);
        target->nak_sent = true;
    } else if (!srq) {
        refuse(target, request);
    } else if (give_turn(target, srq)) {
        pass(target, srq, request);
    } else {
        await_answer(target, srq, request->psn);
    }
    return true;
}

void xrc_deliver(struct fabric_qp *qp, const struct roce_packet *packet)
{
    struct xrc_target *target = qp->target;
    uint64_t *counters = qp->member->fabric->counters.extended;

    if (!target || target->status->state == QP_ERR || packet->operation >= ROCE_LOCAL) {
        counters[packet->operation < ROCE_LOCAL ? EXT_PORT_UNDELIVERABLE : EXT_PORT_UNEXPECTED]++;
        return;
    }
    if (target->status->state == QP_RTR && !target->holder)
        raise_event(target, EXT_EVENT_ESTABLISHED);
    if (target->held_count &&
        distance(container_of(target->held.prev, struct held_packet, link)->packet.psn,
                 packet->psn) > 0) {
        hold(target, packet);
    } else if (!admit(target, packet)) {
        drop_held(target); /* the peer has gone back, and will send them again */
        hold(target, packet);
    }
}

static void release_held(struct xrc_target *target)
{
    list_for_each_safe (held, &target->held, struct held_packet, link) {
        if (!admit(target, &held->packet))
            break;
        drop(target, held);
    }
    uplinks_flush(fabric_of(target));
}

/* Learns from the holder's answer how far it has come. */
static void follow(struct xrc_target *target, const struct roce_packet *answer)
{
    struct qp_status *status = target->status;
    bool accepts = (answer->syndrome & ROCE_SYNDROME_KIND) == ROCE_KIND_ACK;
    uint32_t reached = (answer->psn + (accepts ? roce_segment_packets(answer) : 0)) & ROCE_PSN_MASK;

    if (distance(status->receive_psn, reached) < 0)
        return;
    status->counters[EXT_QP_COUNTER_MESSAGES_RECEIVED] +=
        (answer->msn - target->msn) & ROCE_PSN_MASK;
    status->receive_psn = reached;
    target->msn = answer->msn;
    target->nak_sent = !accepts;
    if (!accepts || distance(target->passed, reached) > 0)
        target->passed = reached;
}

unsigned xrc_answer(const struct fabric_qp *srq, struct roce_packet *packet)
{
    struct fabric *fabric = srq->member->fabric;
    const struct fabric_qp *qp = fabric_find_qp(fabric, packet->qpn);
    struct xrc_target *target = qp ? qp->target : NULL;
    bool answers = packet->operation != ROCE_CONGESTION;

    if (!target || packet->operation <= ROCE_LOCAL || !map_get(&target->served, srq->qpn))
        return 0;
    const struct fabric_qp *peer =
        directory_has_address(fabric->directory, qp->attributes.path.destination_gid)
            ? fabric_find_qp(fabric, qp->attributes.peer_qpn)
            : NULL;

    /* A packet names no source, so none goes to a queue pair here that is connected elsewhere. */
    if (peer && peer->attributes.peer_qpn != qp->qpn)
        return 0;
    if (answers && srq->qpn == target->holder)
        follow(target, packet);
    packet->service = answers ? ROCE_XRC : ROCE_RC;
    packet->qpn = qp->attributes.peer_qpn;
    unsigned packets = wire_send(fabric->wire, &qp->attributes.path, packet);

    if (packet->operation == ROCE_ACKNOWLEDGE && packet->syndrome > ROCE_NAK_SEQUENCE)
        fail(target, packet->syndrome);
    if (target->held_count)
        release_held(target);
    return packets;
}

void xrc_forget_srq(const struct fabric_qp *srq)
{
    size_t cursor = 0;

    for (struct fabric_qp *qp; (qp = map_next(&srq->member->fabric->qps, &cursor));) {
        if (qp->target && map_remove(&qp->target->served, srq->qpn) &&
            qp->target->holder == srq->qpn)
            qp->target->holder = 0;
    }
}

static int connect_target(struct fabric_qp *qp, struct qp_status *status)
{
    struct xrc_target *target = qp->target = malloc(sizeof(*target));

    if (!target)
        return -ENOMEM;
    *target = (struct xrc_target){qp, status, .passed = qp->attributes.receive_psn};
    list_init(&target->held);
    status->receive_psn = target->passed;
    return 0;
}

int fabric_modify_target(struct fabric_qp *qp, enum qp_state state)
{
    struct qp_status *status = &qp->member->status->qps[qp->entry.slot];
    struct xrc_target *target = qp->target;
    const struct fabric_qp *holder = target ? find_srq(target, target->holder) : NULL;

    /* A program that has seen its last message may end the connection before the ACK has gone. */
    if (holder)
        member_catch_up(holder->member);
    if (!target && state == QP_RTR && connect_target(qp, status))
        return -ENOMEM;
    if (target && (state == QP_RESET || state == QP_ERR)) {
        stop(target, state);
        drop_held(target);
        free(target);
        qp->target = NULL;
    } else if (target) {
        tell_served(target, 0);
    }
    if (state == QP_RESET)
        status->receive_psn = 0;
    if (state == QP_RESET || status->state != QP_ERR)
        status->state = state;
    return 0;
}
