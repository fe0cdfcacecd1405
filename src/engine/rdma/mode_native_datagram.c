/* MANA's own mode for UD and GSI: address vectors are in host memory, and each send has a CQE. */
#include <string.h>

#include "engine/rdma/keys.h"
#include "engine/rdma/mode.h"

static uint16_t fetch_address(struct engine_qp *qp, struct work_request *request,
                              const struct mana_sge *sge)
{
    struct mana_address_vector vector;

    if (sge->length != sizeof(vector))
        return MANA_ERROR_WQE_FIELD;
    const struct engine_key *key =
        key_check(qp, qp->pd, sge, MANA_ACCESS_LOCAL_READ, &request->fault);

    if (!key)
        return MANA_ERROR_WQE_FETCH_KEY;
    if (!memory_copy(&key->spec.memory, key_offset(key, sge->address), &vector, sizeof(vector),
                     MEMORY_READ))
        return MANA_ERROR_WQE_FETCH_BUS;
    request_set_address(request, &vector);
    return 0;
}

static uint16_t datagram_decode(struct engine_qp *qp, struct work_request *request)
{
    uint32_t flags = request->wqe.header.flags;
    uint32_t count = MANA_GET(MANA_WQE_SGE_COUNT, flags);
    uint32_t at = mana_wqe_sge_offset(MANA_OOB_24);
    struct mana_ud_send_oob oob;

    memcpy(&oob, request->wqe.bytes + sizeof(request->wqe.header), sizeof(oob));
    if (!request_set_control(request, qp, oob.control) || (flags & MANA_WQE_INLINE))
        return MANA_ERROR_WQE_UNSUPPORTED;
    if (MANA_GET(MANA_WQE_OOB_CODE, flags) != MANA_OOB_24 || !(flags & MANA_WQE_OOB_IN_SGE) ||
        !count || count - 1 > MANA_UD_MAX_DATA_SGES)
        return MANA_ERROR_WQE_FIELD;
    if (!request_set_sges(request, at + sizeof(struct mana_sge), count - 1, ROCE_MAX_MTU))
        return MANA_ERROR_PACKET_LENGTH;
    if (request->message.flags & ROCE_IMMEDIATE)
        request->message.immediate = oob.immediate;
    request->datagram.qpn = oob.peer_qpn & MANA_CQE_SOURCE_QPN;
    request->datagram.qkey = oob.qkey;
    return fetch_address(qp, request, request->sges - 1);
}

/* Linux drains these queues in software, and would take a flush entry for a success. */
static void datagram_end_request(struct engine_qp *qp, const struct work_request *request,
                                 uint16_t code)
{
    const union mana_rdma_cqe cqe = {
        .ud_send =
            {
                .control = MANA_PUT(MANA_CQE_VENDOR_CODE, code),
                .position = MANA_PUT(MANA_CQE_UD_POSITION, request->position / MANA_WQE_UNIT),
            },
    };

    if (code != MANA_ERROR_FLUSHED)
        engine_cq_post(qp->send_cq, &cqe, qp->sq.queue.id, true);
}

static void datagram_end_receive(struct engine_qp *qp, uint16_t code, const struct arrival *arrival)
{
    union mana_rdma_cqe cqe = {.data = {MANA_CQE_ERROR | MANA_PUT(MANA_CQE_VENDOR_CODE, code)}};

    if (code == MANA_ERROR_FLUSHED)
        return;
    cqe.ud_receive.position = qp->receive.position;
    if (arrival) {
        cqe.control = arrival->message->flags & ROCE_IMMEDIATE ? MANA_CQE_UD_SEND_IMMEDIATE
                                                               : MANA_CQE_UD_SEND;
        cqe.ud_receive.length = arrival->length;
        cqe.ud_receive.source_qpn = arrival->datagram->packet.source_qpn;
        cqe.ud_receive.immediate = arrival->message->immediate;
    }
    engine_cq_post(qp->receive_cq, &cqe, qp->qpn, false);
}

const struct qp_mode native_datagram_mode = {datagram_decode, datagram_end_request,
                                             datagram_end_receive};
