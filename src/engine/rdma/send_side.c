/* Fetches a queue pair's requests, reaches their memory, and ends them in order. */
#include "engine/rdma/send_side.h"

#include <string.h>

#include "base/guard.h"
#include "engine/rdma/keys.h"
#include "engine/rdma/mode.h"

static bool fetch_request(struct engine_qp *qp)
{
    struct engine *engine = qp->engine;
    struct work_request *request =
        engine->spare_count ? engine->spares[--engine->spare_count] : malloc(sizeof(*request));

    if (unlikely(!request)) {
        agenda_schedule(&engine->agenda, &qp->task);
        return false;
    }
    request->message = (struct roce_request){0};
    request->fault = (struct ext_fault){0};
    request->malformed = request->signaled = false;
    request->data = NULL;
    request->type = EXT_FAULT_NO_OPERATION;
    request->position = qp->sq.consumer;
    uint16_t code = engine_wq_fetch(engine, &qp->sq, &request->wqe);

    if (likely(!code))
        code = qp->mode->decode(qp, request);
    if (unlikely(code)) {
        request->fault.code = code;
        request->malformed = true;
        if (!request->fault.reason)
            fault_because(&request->fault, EXT_FAULT_WQE, request->position, 0);
        request->message = (struct roce_request){.operation = ROCE_LOCAL};
    }
    request->message.psn = qp->fetch_psn;
    request->packets = request->message.operation == ROCE_LOCAL ? 0
                       : qp_is_connected_type(qp)
                           ? roce_packet_count(request->message.length, qp->attributes.mtu)
                           : 1;
    qp->fetch_psn = qp->status->send_psn = (qp->fetch_psn + request->packets) & MANA_PSN_MASK;
    qp->requests[qp->fetched++ % QP_REQUESTS_MAX] = request;
    return true;
}

struct work_request *send_side_get(struct engine_qp *qp, uint32_t index)
{
    while (index >= qp->fetched - qp->oldest) {
        if (qp->state != QP_RTS || index >= QP_REQUESTS_MAX || engine_wq_is_empty(&qp->sq) ||
            !fetch_request(qp))
            return NULL;
    }
    return qp->requests[(qp->oldest + index) % QP_REQUESTS_MAX];
}

static uint16_t code_for_key(const struct engine_qp *qp, enum ext_fault_reason reason)
{
    switch (reason) {
    case EXT_FAULT_KEY_ACCESS:
        return MANA_ERROR_SEND_RIGHTS;
    case EXT_FAULT_KEY_RANGE:
    case EXT_FAULT_MEMORY:
        return MANA_ERROR_SEND_RANGE;
    case EXT_FAULT_KEY_DOMAIN:
        return qp->extended ? MANA_ERROR_MEMORY_PD : MANA_ERROR_SEND_KEY;
    default:
        return MANA_ERROR_SEND_KEY;
    }
}

bool send_side_copy(struct engine_qp *qp, struct work_request *request, uint32_t offset,
                    void *bytes, uint32_t length)
{
    const struct roce_request *message = &request->message;
    const struct sge_access access = {
        .sges = request->sges,
        .pd = qp->pd,
        .needed =
            roce_fetches(message->operation) ? MANA_ACCESS_LOCAL_WRITE : MANA_ACCESS_LOCAL_READ,
        .checked = message->length,
        .offset = offset,
        .bytes = bytes,
        .length = length,
        .ends_message = offset + length == message->length,
    };

    if (request->data) {
        if (length)
            guard_memcpy(bytes, request->data + offset, length);
        return true;
    }
    if (likely(key_copy(qp, &access, &request->fault)))
        return true;
    request->fault.code = code_for_key(qp, request->fault.reason);
    return false;
}

bool roce_owner_run_local(struct roce_qp *roce)
{
    struct engine_qp *qp = container_of(roce, struct engine_qp, roce);
    struct work_request *request = send_side_get(qp, 0);

    if (request->malformed)
        return false;
    if (request->type == EXT_WQE_BIND) {
        if (window_bind(qp, request))
            return true;
    } else if (window_may_invalidate(qp, request->message.rkey, false, &request->fault)) {
        window_unbind(key_find(qp->engine->host, request->message.rkey));
        return true;
    }
    request->fault.code = request->fault.reason == EXT_FAULT_KEY_DOMAIN ? MANA_ERROR_MEMORY_PD
                                                                        : MANA_ERROR_MEMORY_FIRST;
    return false;
}

static struct work_request *take_oldest(struct engine_qp *qp)
{
    return qp->requests[qp->oldest++ % QP_REQUESTS_MAX];
}

static void release(struct engine *engine, struct work_request *request)
{
    if (engine->spare_count < ARRAY_SIZE(engine->spares))
        engine->spares[engine->spare_count++] = request;
    else
        free(request);
}

static void end_request(struct engine_qp *qp, struct work_request *request, uint16_t code)
{
    qp->mode->end_request(qp, request, code);
    release(qp->engine, request);
}

void send_side_complete(struct engine_qp *qp)
{
    struct work_request *request = take_oldest(qp);

    qp->send_psn = (qp->send_psn + request->packets) & MANA_PSN_MASK;
    if (request->packets)
        qp_count_message(qp, true, request->message.operation, request->message.length);
    end_request(qp, request, 0);
    if (unlikely(qp->draining) && qp->oldest == qp->fetched) {
        qp_set_state(qp, qp->state, false);
        if (qp->drain_event)
            qp_raise(qp, EXT_EVENT_SQ_DRAINED);
    }
}

void send_side_fail(struct engine_qp *qp, const struct ext_fault *fault)
{
    struct work_request *request = take_oldest(qp);
    const struct roce_request *message = &request->message;
    struct ext_fault record = fault ? *fault : request->fault;

    record.psn = message->psn;
    record.operation = request->type;
    if (!record.key && !record.length) {
        record.key = message->rkey;
        record.address = message->address;
        record.length = message->length;
    }
    if (!qp_is_connected_type(qp) && !request->malformed) {
        record.peer_qpn = request->datagram.qpn;
        memcpy(record.peer_gid, request->datagram.path.destination_gid, sizeof(record.peer_gid));
    }
    qp_record_fault(qp, &record);
    end_request(qp, request, record.code);
    if (qp->type == QP_RC) {
        qp_fail(qp);
    } else if (qp->extended) {
        /* Unreliable QPs stop only their send side. MANA's own have no such state, and go on. */
        qp_set_state(qp, QP_SQE, false);
        send_side_flush(qp);
    }
}

void send_side_flush(struct engine_qp *qp)
{
    while (qp->oldest != qp->fetched || (!engine_wq_is_empty(&qp->sq) && fetch_request(qp)))
        end_request(qp, take_oldest(qp), MANA_ERROR_FLUSHED);
    qp->fetch_psn = qp->status->send_psn = qp->send_psn;
}

void send_side_reset(struct engine_qp *qp)
{
    while (qp->oldest != qp->fetched)
        release(qp->engine, take_oldest(qp));
    qp->oldest = qp->fetched = 0;
    qp->send_psn = qp->fetch_psn = 0;
    qp->sq.producer = qp->sq.consumer = 0;
    qp->native.read_rq.producer = qp->native.read_rq.consumer = 0;
    qp->native.sequence = 0;
    qp->native.armed = qp->native.send_error_posted = false;
}
