/* Sends and delivers datagrams. Nothing that a sender does can fail the receiving queue pair. */
#include <netinet/ip.h>

#include <string.h>

#include "engine/rdma/mode.h"
#include "engine/rdma/receive_side.h"
#include "engine/rdma/send_side.h"
#include "mana/rdma_commands.h"

enum {
    DATAGRAMS_A_TURN = 64,
    HEADERS_AFTER_IP = 8 + 12 + 8 + 4, /* UDP, BTH, DETH and the ICRC */
};

/*
 * A peer that has read nothing for so long loses its datagrams, and holds up no others. A busy
 * machine must not look like that, but another user's program could do it at will.
 */
#define STUCK_NS (2 * NS_PER_S)
#define STRANGER_STUCK_NS (250 * NS_PER_MS)
#define INTRODUCTION_NS (20 * NS_PER_S) /* thousands may be asked for at once */

static void place(struct engine_qp *qp, const struct arrived_frame *datagram)
{
    const struct roce_packet *packet = &datagram->packet;
    uint8_t header[MANA_UD_HEADER_SIZE] = {0}; /* IPv6's, or IPv4's at the end */
    const struct roce_request message = {
        .operation = ROCE_SEND,
        .flags = packet->flags,
        .immediate = packet->immediate,
        .length = sizeof(header) + packet->length,
        .psn = packet->psn,
    };

    route_write_ip_header(
        &datagram->route,
        HEADERS_AFTER_IP + (packet->flags & ROCE_IMMEDIATE ? sizeof(uint32_t) : 0) +
            align_up(packet->length, 4),
        header + (datagram->route.ipv6 ? 0 : sizeof(header) - sizeof(struct iphdr)));
    enum roce_verdict verdict = receive_side_copy(qp, &message, 0, header, sizeof(header), false);

    if (verdict == ROCE_ACCEPTED)
        verdict =
            receive_side_copy(qp, &message, sizeof(header), packet->payload, packet->length, true);
    if (verdict == ROCE_ACCEPTED) {
        qp_count_message(qp, false, ROCE_SEND, packet->length);
        receive_side_end_receive(qp, 0, &(struct arrival){&message, message.length, datagram});
    } else if (verdict != ROCE_NOT_READY) {
        /* One that is too long is dropped, and the receive waits for the next. */
        qp->refusal_fails_receive = verdict != ROCE_REFUSED_INVALID;
        qp->refusal.peer_qpn = packet->source_qpn;
        memcpy(qp->refusal.peer_gid, datagram->route.source_gid, sizeof(qp->refusal.peer_gid));
        receive_side_fail(qp);
    }
}

/* Only the adapter knows who may use a privileged key. Its own engine is the one on page 0. */
static bool may_send_directly(uint32_t engine, uint32_t qkey)
{
    return !(qkey & QKEY_PRIVILEGED) || engine_id_page(engine) == 0;
}

/* The adapter checks the source of what it passes on. */
static bool is_genuine(const struct engine *engine, const struct link *link,
                       const struct arrived_frame *frame)
{
    const struct directory *directory = engine->host->directory;

    return link->peer == ENGINE_UPLINK ||
           (directory_find_qp(directory, frame->packet.source_qpn).engine == link->peer &&
            may_send_directly(link->peer, frame->packet.qkey) &&
            directory_has_address(directory, frame->route.source_gid));
}

void datagram_take(struct engine *engine, const struct link *link, struct arrived_frame *frame)
{
    struct engine_qp *qp = map_get(&engine->host->qps, frame->packet.qpn);
    uint64_t *counters = engine->counters->extended;

    if (!qp || qp->engine != engine || qp_is_connected_type(qp) || !qp_receives(qp))
        counters[EXT_PORT_UNDELIVERABLE]++;
    else if (!is_genuine(engine, link, frame))
        counters[EXT_PORT_WRONG_SOURCE]++;
    else if (frame->packet.qkey != (qp->type == QP_GSI ? MANA_GSI_QKEY : qp->attributes.qkey))
        counters[EXT_PORT_QKEY_VIOLATIONS]++;
    else
        place(qp, frame);
}

/* The Q_Key's top bit asks for the QP's own, so that only privileged QPs can send such keys. */
static uint32_t qkey_to_send(const struct engine_qp *qp, uint32_t asked)
{
    if (qp->type == QP_GSI)
        return MANA_GSI_QKEY;
    return asked & QKEY_PRIVILEGED ? qp->attributes.qkey : asked;
}

/* InfiniBand has a message longer than the MTU succeed, with nothing sent. The log still tells. */
static bool fits_mtu(struct engine_qp *qp, const struct work_request *request)
{
    uint32_t stated = MANA_GET(MANA_WQE_DATA_UNIT, request->wqe.header.flags);
    uint32_t mtu = stated && stated < ROCE_MAX_MTU ? stated : ROCE_MAX_MTU;

    if (request->message.length <= mtu)
        return true;
    qp_record_fault(qp, &(struct ext_fault){
                            .peer_qpn = request->datagram.qpn,
                            .reason = EXT_FAULT_MESSAGE_LENGTH,
                            .operation = MANA_WQE_UD_SEND,
                            .length = request->message.length,
                            .detail = {mtu},
                        });
    return false;
}

/* Whether to go on waiting for room on the QP's link. */
static bool is_worth_waiting(struct engine_qp *qp)
{
    struct link *link = qp->link;
    uint64_t consumed = link->ring.mapping ? ring_consumed(&link->ring) : UINT64_MAX;
    uint64_t limit = !link->ring.mapping                              ? INTRODUCTION_NS
                     : link->same_user || link->peer == ENGINE_UPLINK ? STUCK_NS
                                                                      : STRANGER_STUCK_NS;
    uint64_t now = engine_now(qp->engine);

    if (!link->seen_ns || consumed != link->seen_consumed) {
        link->seen_consumed = consumed;
        link->seen_ns = now;
    }
    if (now - link->seen_ns >= limit) {
        list_remove(&qp->link_waiter.link);
        return false;
    }
    agenda_set_timer(&qp->engine->agenda, &qp->timer, link->seen_ns + limit);
    return true;
}

/* Returns false if the request has to wait. */
static bool send_oldest(struct engine_qp *qp, struct work_request *request)
{
    struct engine *engine = qp->engine;
    const struct roce_request *message = &request->message;
    const struct route *route = &request->datagram.path;
    struct roce_packet packet = {
        .service = ROCE_UD,
        .operation = ROCE_SEND,
        .flags = ROCE_ONLY | (message->flags & ~ROCE_FENCE),
        .mtu = ROCE_MAX_MTU,
        .qpn = request->datagram.qpn,
        .psn = message->psn,
        .immediate = message->immediate,
        .qkey = qkey_to_send(qp, request->datagram.qkey),
        .source_qpn = qp->qpn,
        .length = message->length,
    };

    link_put(qp->link);
    qp->link = may_send_directly(engine->links.own, packet.qkey)
                   ? engine_find_link(engine, route->destination_gid, packet.qpn)
                   : links_get(&engine->links, ENGINE_UPLINK);
    bool has_room = qp->link && link_reserve(&engine->links, qp->link, &packet, &qp->link_waiter);

    if (unlikely(!has_room) && qp->link && is_worth_waiting(qp))
        return false;
    if (unlikely(!send_side_copy(qp, request, 0, packet.payload, has_room ? packet.length : 0))) {
        send_side_fail(qp, NULL);
        return true;
    }
    if (likely(has_room))
        link_send(&engine->links, qp->link, &packet, 0, route);
    else
        engine->counters->extended[EXT_PORT_SEND_ERRORS]++;
    send_side_complete(qp);
    return true;
}

void datagram_turn(struct engine_qp *qp)
{
    for (int sent = 0; sent < DATAGRAMS_A_TURN; sent++) {
        struct work_request *request = send_side_get(qp, 0);

        if (!request)
            return;
        if (unlikely(request->malformed))
            send_side_fail(qp, NULL);
        else if (unlikely(!directory_has_address(qp->engine->host->directory,
                                                 request->datagram.path.source_gid)))
            send_side_fail(qp, &(struct ext_fault){.reason = EXT_FAULT_WQE,
                                                   .code = MANA_ERROR_SOURCE_GID,
                                                   .detail = {request->position}});
        else if (unlikely(!fits_mtu(qp, request)))
            send_side_complete(qp);
        else if (!send_oldest(qp, request))
            return;
    }
    agenda_schedule(&qp->engine->agenda, &qp->task);
}
