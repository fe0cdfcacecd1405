/*
 * MANA's own mode for RC: software numbers the packets, and asks to be told when a PSN is reached.
 *
 * How hardware behaves here is inferred from its drivers. A wrong PSN, sequence number or rollback
 * block fails the request, which is a guess, and the strictest one.
 */
#include <string.h>

#include "engine/rdma/mode.h"
#include "mana/rdma_commands.h"

enum {
    HALF_PSN_SPACE = 1 << 23,
    ACK_WITHOUT_CREDITS = 0x1f, /* an AETH syndrome */
    READ_SGES_AT = 32,          /* in the request's copy, in place of the placeholder */
};

/* Hardware is thought to search between these positions for a WQE that it has to send again. */
static bool rollback_covers(struct engine_qp *qp, uint32_t position)
{
    uint32_t size = qp->sq.queue.size;
    const struct mana_rollback *block = memory_pointer(&qp->sq.queue.memory, size, sizeof(*block));

    return block && block->signature == MANA_ROLLBACK_SIGNATURE && block->size == sizeof(*block) &&
           position - __atomic_load_n(&block->left, __ATOMIC_RELAXED) * MANA_WQE_UNIT < size &&
           __atomic_load_n(&block->right, __ATOMIC_RELAXED) * MANA_WQE_UNIT - position < size;
}

/* A read's SGEs are in a WQE of their own, on the requester RQ. */
static uint16_t fetch_read_sges(struct engine_qp *qp, struct work_request *request, uint32_t *count)
{
    struct engine_wq *rq = &qp->native.read_rq;
    struct {
        struct mana_wqe_header header;
        struct mana_receive_oob oob;
        struct mana_sge sges[MANA_RQ_MAX_SGES];
    } wqe;

    if (engine_wq_is_empty(rq))
        return MANA_ERROR_NO_WQE;
    if (engine_wq_fetch(qp->engine, rq, &wqe) ||
        (wqe.oob.first_psn & MANA_PSN_MASK) != qp->fetch_psn)
        return MANA_ERROR_RECEIVE_WQE;
    *count = MANA_GET(MANA_WQE_SGE_COUNT, wqe.header.flags);
    memcpy(request->wqe.bytes + READ_SGES_AT, wqe.sges, *count * sizeof(wqe.sges[0]));
    return 0;
}

static uint16_t native_decode(struct engine_qp *qp, struct work_request *request)
{
    struct mana_wqe_header header = request->wqe.header;
    struct roce_request *message = &request->message;
    uint32_t at = mana_wqe_sge_offset(MANA_GET(MANA_WQE_OOB_CODE, header.flags));
    uint32_t count = MANA_GET(MANA_WQE_SGE_COUNT, header.flags);
    uint32_t padding = MANA_GET(MANA_WQE_PADDING_SGES, header.padding);
    struct mana_send_oob oob = {0};

    memcpy(&oob, request->wqe.bytes + sizeof(header), MIN(sizeof(oob), at - sizeof(header)));
    qp->native.sequence = (qp->native.sequence + 1) & MANA_PSN_MASK;
    if (!request_set_control(request, qp, oob.control) ||
        (header.flags & (MANA_WQE_INLINE | MANA_WQE_OOB_IN_SGE)))
        return MANA_ERROR_WQE_UNSUPPORTED;
    bool long_oob = message->operation == ROCE_WRITE && (message->flags & ROCE_IMMEDIATE);

    if (padding >= count || at != mana_wqe_sge_offset(long_oob ? MANA_OOB_32 : MANA_OOB_24) ||
        MANA_GET(MANA_SEND_PSN, oob.control) != qp->fetch_psn ||
        (oob.sequence & MANA_PSN_MASK) != qp->native.sequence)
        return MANA_ERROR_WQE_FIELD;
    if (MANA_GET(MANA_WQE_DATA_UNIT, header.flags) != qp->attributes.mtu)
        return MANA_ERROR_WQE_MTU;
    if (!rollback_covers(qp, request->position))
        return MANA_ERROR_MISBEHAVING_CLIENT;
    count -= padding;
    uint16_t code = message->operation == ROCE_READ ? fetch_read_sges(qp, request, &count) : 0;

    if (code)
        return code;
    if (!request_set_sges(request, at, count, MANA_MAX_MESSAGE_LENGTH))
        return MANA_ERROR_PACKET_LENGTH;
    if (message->flags & ROCE_IMMEDIATE)
        message->immediate = long_oob ? oob.write_immediate : oob.send.immediate;
    if (message->operation == ROCE_SEND)
        return 0;
    message->address = (uint64_t)oob.rdma.address_high << 32 | oob.rdma.address_low;
    message->rkey = oob.rdma.rkey;
    return oob.rdma.length == message->length ? 0 : MANA_ERROR_WQE_LENGTH;
}

static uint32_t acknowledged_psn(const struct engine_qp *qp)
{
    return (qp->send_psn - 1) & MANA_PSN_MASK;
}

static bool armed_psn_is_reached(const struct engine_qp *qp)
{
    return qp->native.armed && qp->state >= QP_RTS &&
           ((acknowledged_psn(qp) - qp->native.armed_psn) & MANA_PSN_MASK) < HALF_PSN_SPACE;
}

/* A task, so that one entry reports a whole batch of requests. */
void native_report_psn(struct agenda_task *task)
{
    struct engine_qp *qp = container_of(task, struct engine_qp, native.report);

    if (!armed_psn_is_reached(qp))
        return;
    const union mana_rdma_cqe cqe = {
        .psn_reached =
            {
                .control = MANA_CQE_PSN_REACHED,
                .acknowledge = MANA_PUT(MANA_CQE_MSN, qp->oldest) |
                               MANA_PUT(MANA_CQE_SYNDROME, ACK_WITHOUT_CREDITS),
                .psn = acknowledged_psn(qp),
            },
    };

    qp->native.armed = false;
    engine_cq_post(qp->send_cq, &cqe, qp->native.read_rq.queue.id, false);
}

void native_read_rq_rung(struct queue *queue, enum mana_doorbell doorbell, uint64_t value)
{
    struct engine_qp *qp = container_of(queue, struct engine_qp, native.read_rq.queue);
    uint32_t position = (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value);

    if (doorbell != MANA_DOORBELL_PSN) {
        qp->native.read_rq.producer = position;
        return;
    }
    qp->native.armed = true;
    qp->native.armed_psn = position & MANA_PSN_MASK;
    if (armed_psn_is_reached(qp))
        agenda_schedule(&qp->engine->agenda, &qp->native.report);
}

/* Each side gets one error entry at most: the library flushes the rest of that side itself. */
static void post_error(struct engine_qp *qp, bool send_side, uint16_t code)
{
    bool *posted = send_side ? &qp->native.send_error_posted : &qp->native.receive_error_posted;
    const union mana_rdma_cqe cqe = {
        .error =
            {
                .control = MANA_CQE_ERROR | MANA_PUT(MANA_CQE_VENDOR_CODE, code),
                .acknowledge = MANA_PUT(MANA_CQE_MSN, qp->oldest),
                .packet = send_side ? qp->send_psn : qp->status->receive_psn,
                .responder_msn = qp->roce.responder.msn & MANA_PSN_MASK,
                .responder_psn = qp->status->receive_psn,
            },
    };

    if (*posted)
        return;
    *posted = true;
    if (!engine_has_flag(qp->engine, DIRECTORY_ERROR_CQES)) {
        if (code != MANA_ERROR_FLUSHED)
            qp_raise(qp, EXT_EVENT_QP_FATAL);
    } else if (send_side) {
        native_report_psn(&qp->native.report);
        engine_cq_post(qp->send_cq, &cqe, qp->sq.queue.id, true);
    } else {
        engine_cq_post(qp->receive_cq, &cqe, qp->qpn, false);
    }
}

static void native_end_request(struct engine_qp *qp, UNUSED const struct work_request *request,
                               uint16_t code)
{
    if (code)
        post_error(qp, true, code);
    else if (armed_psn_is_reached(qp))
        agenda_schedule(&qp->engine->agenda, &qp->native.report);
}

static void native_end_receive(struct engine_qp *qp, uint16_t code, const struct arrival *arrival)
{
    if (code) {
        post_error(qp, false, code);
        return;
    }
    const struct roce_request *message = arrival->message;
    const union mana_rdma_cqe cqe = {
        .receive =
            {
                .control = message->operation == ROCE_WRITE   ? MANA_CQE_WRITE_IMMEDIATE
                           : message->flags & ROCE_IMMEDIATE  ? MANA_CQE_SEND_IMMEDIATE
                           : message->flags & ROCE_INVALIDATE ? MANA_CQE_SEND_INVALIDATE
                                                              : MANA_CQE_SEND,
                .length = arrival->length,
                .psn = message->psn,
                .immediate = message->immediate,
                .position = qp->receive.position,
            },
    };

    engine_cq_post(qp->receive_cq, &cqe, qp->qpn, false);
}

const struct qp_mode native_mode = {native_decode, native_end_request, native_end_receive};
