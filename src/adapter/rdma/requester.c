/* Fetches a queue pair's requests, reaches their memory, and ends them in order. */
#include "rdma/requester.h"

#include <string.h>

#include "rdma/carrier.h"
#include "rdma/device.h"
#include "rdma/mode.h"
#include "rdma/sge_list.h"

static uint32_t packets_for(const struct qp *qp, const struct message *message)
{
    if (operation_is_local(message->operation))
        return 0;
    if (!message->length || !qp_is_connected_type(qp))
        return 1;
    return ((message->length - 1) >> __builtin_ctz(qp->attributes.mtu)) + 1;
}

static bool fetch(struct qp *qp)
{
    struct request *request = pool_get(&qp->rdma->requests, sizeof(*request));
    uint32_t size = 0;

    if (unlikely(!request)) {
        loop_schedule(qp->rdma->setup.loop, &qp->task);
        return false;
    }
    memset(request, 0, offsetof(struct request, wqe));
    request->position = qp->sq.consumer;
    uint16_t code = work_queue_fetch(qp->rdma, &qp->sq, &request->wqe, &size);

    if (likely(!code))
        code = qp->mode->decode(qp, request);
    if (unlikely(code)) {
        request->fault.code = code;
        request->fault.operation =
            size ? message_wqe_type(&request->message) : EXT_FAULT_NO_OPERATION;
        if (!request->fault.reason)
            fault_because(&request->fault, EXT_FAULT_WQE, request->position, 0);
        request->message = (struct message){.operation = OPERATION_MALFORMED};
    }
    request->message.psn = qp->fetch_psn;
    request->packets = packets_for(qp, &request->message);
    qp->fetch_psn = (qp->fetch_psn + request->packets) & MANA_PSN_MASK;
    qp->requests[qp->fetched++ % QP_REQUESTS_MAX] = request;
    return true;
}

struct request *requester_get(struct qp *qp, uint32_t index)
{
    while (index >= qp->fetched - qp->oldest) {
        if (qp->state != QP_RTS || index >= QP_REQUESTS_MAX || work_queue_is_empty(&qp->sq) ||
            !fetch(qp))
            return NULL;
    }
    return qp->requests[(qp->oldest + index) % QP_REQUESTS_MAX];
}

static uint16_t code_for_key(const struct qp *qp, enum ext_fault_reason reason)
{
    switch (reason) {
    case EXT_FAULT_KEY_ACCESS:
        return MANA_ERROR_SEND_RIGHTS;
    case EXT_FAULT_KEY_RANGE:
        return MANA_ERROR_SEND_RANGE;
    case EXT_FAULT_KEY_DOMAIN:
        return qp->extended ? MANA_ERROR_MEMORY_PD : MANA_ERROR_SEND_KEY;
    default:
        return MANA_ERROR_SEND_KEY;
    }
}

static bool check(struct qp *qp, struct request *request, struct sge_list *list)
{
    bool pulls = operation_pulls(request->message.operation);

    if (sge_list_check(list, qp, qp->pd, request->sges,
                       request->sge_count ? request->message.length : 0,
                       pulls ? MANA_ACCESS_LOCAL_WRITE : MANA_ACCESS_LOCAL_READ, &request->fault))
        return true;
    request->fault.code = code_for_key(qp, request->fault.reason);
    return false;
}

bool requester_check(struct qp *qp, struct request *request)
{
    struct sge_list list;

    return check(qp, request, &list);
}

static bool queue_pieces(struct qp *qp, struct request *request, uint32_t offset,
                         const struct iovec *pieces, unsigned count, struct dma_batch *batch)
{
    struct sge_list list;

    if (!check(qp, request, &list))
        return false;
    if (!request->data) {
        bool ends = offset + pieces_length(pieces, count) == request->message.length;

        sge_list_copy(&list, offset, pieces, count, ends, batch);
        return true;
    }
    for (unsigned i = 0; i < count; offset += pieces[i++].iov_len)
        memcpy(pieces[i].iov_base, request->data + offset, pieces[i].iov_len);
    return true;
}

bool requester_queue_copy(struct qp *qp, struct request *request, uint32_t offset, void *bytes,
                          uint32_t length, struct dma_batch *batch)
{
    return queue_pieces(qp, request, offset, &(struct iovec){bytes, length}, 1, batch);
}

void requester_note_dma_error(struct request *request, int error)
{
    request->fault = (struct ext_fault){
        .reason = EXT_FAULT_MEMORY,
        .code = MANA_ERROR_SEND_RANGE,
        .flags = EXT_FAULT_LOCAL_KEY,
        .key = request->sges[0].key,
        .address = request->sges[0].address,
        .length = request->message.length,
        .detail = {(uint64_t)-error},
    };
}

bool requester_copy(struct qp *qp, struct request *request, uint32_t offset,
                    const struct iovec *pieces, unsigned count)
{
    struct dma_batch batch;

    dma_batch_start(&batch, operation_pulls(request->message.operation) ? DMA_WRITE : DMA_READ);
    if (!queue_pieces(qp, request, offset, pieces, count, &batch))
        return false;
    if (dma_batch_finish(&batch))
        requester_note_dma_error(request, batch.error);
    return !batch.error;
}

static bool invalidate(struct qp *qp, struct request *request)
{
    struct key *window = window_to_invalidate(qp, request->message.key, false, &request->fault);

    if (window)
        window_unbind(window);
    return window;
}

bool requester_run_local(struct qp *qp)
{
    struct request *request = requester_get(qp, 0);
    enum operation operation = request->message.operation;

    if (operation == OPERATION_MALFORMED)
        return false;
    if (operation == OPERATION_BIND ? window_bind(qp, request) : invalidate(qp, request))
        return true;
    request->fault.code = request->fault.reason == EXT_FAULT_KEY_DOMAIN ? MANA_ERROR_MEMORY_PD
                                                                        : MANA_ERROR_MEMORY_FIRST;
    return false;
}

static struct request *take_oldest(struct qp *qp)
{
    return qp->requests[qp->oldest++ % QP_REQUESTS_MAX];
}

static void end(struct qp *qp, struct request *request, uint16_t code)
{
    qp->mode->end_request(qp, request, code);
    pool_put(&qp->rdma->requests, request);
}

void requester_complete(struct qp *qp)
{
    struct request *request = take_oldest(qp);

    qp->send_psn = (qp->send_psn + request->packets) & MANA_PSN_MASK;
    if (request->packets)
        qp_count_message(qp, true, request->message.operation, request->message.length);
    end(qp, request, 0);
    if (unlikely(qp->draining) && qp->oldest == qp->fetched) {
        qp->draining = false;
        if (qp->drain_event)
            qp_raise(qp, EXT_EVENT_SQ_DRAINED);
    }
}

void requester_fail(struct qp *qp, const struct ext_fault *fault)
{
    struct request *request = take_oldest(qp);
    const struct message *message = &request->message;
    struct ext_fault record = fault ? *fault : request->fault;

    record.psn = message->psn;
    if (message->operation != OPERATION_MALFORMED)
        record.operation = message_wqe_type(message);
    if (!record.key && !record.length) {
        record.key = message->key;
        record.address = message->address;
        record.length = message->length;
    }
    if (!qp_is_connected_type(qp)) {
        record.peer_qpn = request->datagram.qpn;
        memcpy(record.peer_gid, request->datagram.path.destination_gid, sizeof(record.peer_gid));
    }
    qp_record_fault(qp, &record);
    end(qp, request, record.code);
    if (qp->type == QP_RC) {
        qp_fail(qp);
    } else if (qp->extended) {
        /* Unreliable QPs stop only their send side. MANA's own have no such state, and go on. */
        qp->state = QP_SQE;
        qp->draining = false;
        requester_flush(qp);
    }
}

void requester_flush(struct qp *qp)
{
    while (qp->oldest != qp->fetched || (!work_queue_is_empty(&qp->sq) && fetch(qp)))
        end(qp, take_oldest(qp), MANA_ERROR_FLUSHED);
    qp->fetch_psn = qp->send_psn;
}

void requester_reset(struct qp *qp)
{
    while (qp->oldest != qp->fetched)
        pool_put(&qp->rdma->requests, take_oldest(qp));
    qp->oldest = qp->fetched = 0;
    qp->send_psn = qp->fetch_psn = 0;
    qp->sq.producer = qp->sq.consumer = 0;
    qp->native.read_rq.producer = qp->native.read_rq.consumer = 0;
    qp->native.sequence = 0;
    qp->native.armed = qp->native.send_error_posted = false;
}
