/* The extended mode: fixed-stride WQEs for all of verbs, and a CQE for each work completion. */
#include "engine/rdma/keys.h"
#include "engine/rdma/mode.h"

static uint16_t decode_data(struct work_request *request, uint32_t at)
{
    const struct ext_send_wqe *wqe = &request->wqe.extended;
    struct roce_request *message = &request->message;
    uint32_t count = MANA_GET(MANA_WQE_SGE_COUNT, wqe->header[1]);
    bool pulls = roce_fetches(message->operation);

    if (wqe->header[1] & MANA_WQE_INLINE) {
        message->length = wqe->length;
        request->data = request->wqe.bytes + at;
        return pulls ? MANA_ERROR_WQE_FIELD : 0;
    }
    if (!request_set_sges(request, at, count, ROCE_MAX_MESSAGE))
        return MANA_ERROR_PACKET_LENGTH;
    if (roce_is_atomic(message->operation) && message->length != sizeof(uint64_t)) {
        request->fault.length = message->length;
        fault_because(&request->fault, EXT_FAULT_MESSAGE_LENGTH, sizeof(uint64_t), 0);
        return MANA_ERROR_PACKET_LENGTH;
    }
    return 0;
}

static uint16_t extended_decode(struct engine_qp *qp, struct work_request *request)
{
    const struct ext_send_wqe *wqe = &request->wqe.extended;
    struct roce_request *message = &request->message;

    if (!request_set_control(request, qp, wqe->control))
        return MANA_ERROR_WQE_UNSUPPORTED;
    if (message->flags & ROCE_IMMEDIATE)
        message->immediate = wqe->immediate;
    if (!qp_is_connected_type(qp)) {
        request->datagram.qpn = wqe->peer_qpn & MANA_CQE_SOURCE_QPN;
        request->datagram.qkey = wqe->qkey;
        request_set_address(request, (const void *)(request->wqe.bytes + EXT_SEND_SGES_AT));
        return decode_data(request, EXT_UD_SEND_SGES_AT);
    }
    message->address = (uint64_t)wqe->address_high << 32 | wqe->address_low;
    message->rkey = wqe->key;
    if (message->flags & ROCE_INVALIDATE)
        message->immediate = wqe->key;
    if (unlikely(message->operation > ROCE_READ)) {
        message->operand = wqe->operand;
        message->compare = roce_is_atomic(message->operation) ? wqe->compare : wqe->length;
        if (!roce_is_atomic(message->operation))
            return 0;
    }
    return decode_data(request, EXT_SEND_SGES_AT);
}

static void extended_end_request(struct engine_qp *qp, const struct work_request *request,
                                 uint16_t code)
{
    if (!code && !request->signaled)
        return;
    struct ext_cqe cqe = {
        .type = EXT_CQE_SEND,
        .code = code,
        .qpn = qp->qpn,
        .position = request->position,
        .length = request->message.length,
    };

    engine_cq_complete(qp->send_cq, &cqe, qp->sq.queue.id);
}

static void describe_arrival(struct ext_cqe *cqe, const struct arrival *arrival)
{
    const struct roce_request *message = arrival->message;

    cqe->length = arrival->length;
    cqe->immediate = message->immediate;
    cqe->flags = (message->flags & ROCE_IMMEDIATE ? EXT_CQE_IMMEDIATE : 0) |
                 (message->flags & ROCE_INVALIDATE ? EXT_CQE_INVALIDATED : 0) |
                 (message->operation == ROCE_WRITE ? EXT_CQE_WRITE : 0) |
                 (message->flags & ROCE_SOLICITED ? EXT_CQE_SOLICITED : 0);
    if (arrival->datagram) {
        cqe->flags |= EXT_CQE_DATAGRAM | (arrival->datagram->route.ipv6 ? EXT_CQE_IPV6 : 0);
        cqe->source_qpn = arrival->datagram->packet.source_qpn;
    }
}

static inline void complete_receive(struct engine_qp *qp, uint16_t code,
                                    const struct arrival *arrival, bool xrc)
{
    struct ext_cqe cqe = {
        .type = EXT_CQE_RECEIVE,
        .code = code,
        .qpn = qp->qpn,
        .position = qp->receive.position,
        .tag = qp_receive_wqe(qp)->tag,
    };

    if (arrival)
        describe_arrival(&cqe, arrival);
    if (xrc) {
        cqe.flags |= EXT_CQE_XRC;
        cqe.source_qpn = qp->attributes.peer_qpn;
    }
    engine_cq_complete(qp->receive_cq, &cqe, qp->receives->ring.queue.id);
}

static void extended_end_receive(struct engine_qp *qp, uint16_t code, const struct arrival *arrival)
{
    complete_receive(qp, code, arrival, false);
}

static uint16_t xrc_decode(struct engine_qp *qp, struct work_request *request)
{
    request->datagram.qpn = request->wqe.extended.srq & ROCE_PSN_MASK;
    return extended_decode(qp, request);
}

static void xrc_end_receive(struct engine_qp *qp, uint16_t code, const struct arrival *arrival)
{
    complete_receive(qp, code, arrival, true);
}

const struct qp_mode extended_mode = {extended_decode, extended_end_request, extended_end_receive};
const struct qp_mode xrc_mode = {xrc_decode, extended_end_request, xrc_end_receive};
