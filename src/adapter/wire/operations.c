/* The transport's table of operations, served by the RDMA engine. */
#include "mana/cqe.h"
#include "rdma/requester.h"
#include "rdma/responder.h"
#include "wire/connection.h"

#define SAME(a, b) _Static_assert((int)(a) == (int)(b), "converted by a cast")
SAME(OPERATION_SEND, ROCE_SEND);
SAME(OPERATION_WRITE, ROCE_WRITE);
SAME(OPERATION_READ, ROCE_READ);
SAME(OPERATION_COMPARE_SWAP, ROCE_COMPARE_SWAP);
SAME(OPERATION_FETCH_ADD, ROCE_FETCH_ADD);
SAME(VERDICT_ACCEPTED, ROCE_ACCEPTED);
SAME(VERDICT_NOT_READY, ROCE_NOT_READY);
SAME(VERDICT_INVALID, ROCE_REFUSED_INVALID);
SAME(VERDICT_ACCESS, ROCE_REFUSED_ACCESS);
SAME(VERDICT_OPERATION, ROCE_REFUSED_OPERATION);
SAME(VERDICT_OWNER_GONE, ROCE_REFUSED_SILENTLY);

static struct qp *qp_of(struct roce_qp *roce)
{
    return connection_of(roce)->qp;
}

static bool describe(struct roce_qp *roce, uint32_t index, struct roce_request *description)
{
    const struct request *request = requester_get(qp_of(roce), index);

    if (!request)
        return false;
    const struct message *message = &request->message;
    *description = (struct roce_request){
        .operation = operation_is_local(message->operation) ? ROCE_LOCAL : (int)message->operation,
        .flags = (message->has_immediate ? ROCE_IMMEDIATE : 0) |
                 (message->invalidates ? ROCE_INVALIDATE : 0) |
                 (message->solicited ? ROCE_SOLICITED : 0) | (request->fenced ? ROCE_FENCE : 0),
        .length = message->length,
        .immediate = message->immediate,
        .rkey = message->key,
        .address = message->address,
        .operand = message->operand,
        .compare = message->compare,
    };
    return true;
}

static bool gather(struct roce_qp *roce, uint32_t index, uint32_t offset,
                   const struct iovec *pieces, unsigned count)
{
    struct qp *qp = qp_of(roce);
    struct request *request = requester_get(qp, index);

    return count ? requester_copy(qp, request, offset, pieces, count)
                 : requester_check(qp, request);
}

static bool scatter(struct roce_qp *roce, uint32_t offset, const struct iovec *pieces,
                    unsigned count)
{
    return gather(roce, 0, offset, pieces, count);
}

static bool run_local(struct roce_qp *roce)
{
    return requester_run_local(qp_of(roce));
}

static void complete(struct roce_qp *roce, enum roce_status status)
{
    static const struct {
        uint16_t code, reason;
    } causes[] = {
        [ROCE_REMOTE_INVALID_REQUEST] = {MANA_ERROR_NAK_INVALID_REQUEST, EXT_FAULT_PEER_REFUSED},
        [ROCE_REMOTE_ACCESS_ERROR] = {MANA_ERROR_NAK_ACCESS, EXT_FAULT_PEER_REFUSED},
        [ROCE_REMOTE_OPERATION_ERROR] = {MANA_ERROR_NAK_OPERATION, EXT_FAULT_PEER_REFUSED},
        [ROCE_RETRIES_EXCEEDED] = {MANA_ERROR_RETRIES_EXCEEDED, EXT_FAULT_PEER_SILENT},
        [ROCE_RNR_RETRIES_EXCEEDED] = {MANA_ERROR_RNR_RETRIES_EXCEEDED, EXT_FAULT_NO_RECEIVE},
        [ROCE_BAD_RESPONSE] = {MANA_ERROR_READ_RESPONSE_LENGTH, EXT_FAULT_BAD_PACKET},
    };
    const struct wire_qp *connection = connection_of(roce);
    const struct roce_requester *rq = &roce->requester;
    struct ext_fault fault = {.code = causes[status].code, .reason = causes[status].reason};

    if (status == ROCE_SUCCESS) {
        requester_complete(connection->qp);
        return;
    }
    if (status == ROCE_RETRIES_EXCEEDED && rq->peer_expects &&
        (rq->peer_expects < rq->unacked || rq->peer_expects > rq->unsent)) {
        fault.reason = EXT_FAULT_PEER_PSN;
        fault.detail[0] = rq->unacked & ROCE_PSN_MASK;
        fault.detail[1] = rq->peer_expects & ROCE_PSN_MASK;
    } else if (status == ROCE_RETRIES_EXCEEDED) {
        fault.detail[0] = roce->limits.retries;
        fault.detail[1] =
            connection->heard_at ? roce->port->now - connection->heard_at : UINT64_MAX;
    } else if (status == ROCE_RNR_RETRIES_EXCEEDED) {
        fault.detail[0] = roce->limits.rnr_retries;
        fault.detail[1] = rq->last_response.syndrome & ~ROCE_SYNDROME_KIND;
    } else if (status == ROCE_BAD_RESPONSE) {
        fault.detail[0] = rq->last_response.opcode;
        fault.detail[1] = rq->unacked & ROCE_PSN_MASK;
    }
    requester_fail(connection->qp, status == ROCE_LOCAL_ERROR ? NULL : &fault);
}

/* `tail` is the packet that may carry an immediate or a key to invalidate. */
static struct message message_of(const struct roce_packet *head, const struct roce_packet *tail)
{
    bool atomic = head->operation == ROCE_COMPARE_SWAP || head->operation == ROCE_FETCH_ADD;

    return (struct message){
        .operation = (enum operation)head->operation,
        .has_immediate = tail->flags & ROCE_IMMEDIATE,
        .invalidates = tail->flags & ROCE_INVALIDATE,
        .solicited = tail->flags & ROCE_SOLICITED,
        .immediate = tail->immediate,
        .length = atomic ? sizeof(uint64_t) : head->dma_length,
        .key = head->rkey,
        .psn = tail->psn,
        .address = head->address,
        .operand = head->operand,
        .compare = head->compare,
    };
}

static enum roce_verdict deliver(struct roce_qp *roce, const struct roce_delivery *delivery)
{
    struct qp *qp = qp_of(roce);
    struct message message =
        message_of(delivery->head, delivery->tail ? delivery->tail : delivery->head);
    enum verdict verdict = responder_copy(qp, &message, delivery->offset, delivery->pieces,
                                          delivery->piece_count, delivery->tail);

    if (verdict == VERDICT_ACCEPTED && delivery->tail)
        responder_finish(qp, &message, delivery->offset + delivery->length);
    return (enum roce_verdict)verdict;
}

static enum roce_verdict serve_read(struct roce_qp *roce, const struct roce_packet *request,
                                    uint32_t offset, const struct iovec *pieces, unsigned count)
{
    struct qp *qp = qp_of(roce);
    struct message message = message_of(request, request);
    enum verdict verdict = responder_copy(qp, &message, offset, pieces, count, false);

    if (verdict == VERDICT_ACCEPTED && !count)
        responder_finish(qp, &message, message.length);
    return (enum roce_verdict)verdict;
}

static enum roce_verdict serve_atomic(struct roce_qp *roce, const struct roce_packet *request,
                                      uint64_t *original)
{
    struct message message = message_of(request, request);

    return (enum roce_verdict)responder_atomic(qp_of(roce), &message, original);
}

static void violated(struct roce_qp *roce, enum roce_violation violation,
                     const struct roce_packet *packet)
{
    struct qp *qp = qp_of(roce);
    struct message message = message_of(packet, packet);

    if (violation == ROCE_TOO_MANY_READS)
        responder_refuse(qp, &message, EXT_FAULT_READ_DEPTH, roce->limits.reads_in, 0);
    else if (violation == ROCE_MISALIGNED)
        responder_refuse(qp, &message, EXT_FAULT_MISALIGNED, 0, 0);
    else
        responder_refuse(qp, NULL, EXT_FAULT_BAD_PACKET, packet->opcode, packet->psn);
}

static void refused(struct roce_qp *roce)
{
    responder_fail(qp_of(roce));
}

static void transmit(struct roce_qp *roce, struct roce_burst *burst)
{
    struct wire_qp *connection = connection_of(roce);
    struct outgoing packets[ROCE_BURST_PACKETS];
    uint8_t *bytes = burst->bytes;

    for (unsigned i = 0; i < burst->count; bytes += burst->sizes[i++])
        packets[i] = (struct outgoing){.bytes = bytes, .size = burst->sizes[i]};
    output_send(connection->wire, &connection->qp->attributes.path, packets, burst->count);
}

static void set_timer(struct roce_qp *roce, uint64_t deadline)
{
    struct wire_qp *connection = connection_of(roce);

    loop_set_timer(connection->wire->setup.loop, &connection->timer, deadline);
}

static void count_event(struct roce_qp *roce, enum roce_event event)
{
    static const uint8_t mana_counters[ROCE_EVENTS] = {
        [ROCE_EVENT_TIMEOUT] = MANA_COUNTER_REQUESTER_TIMEOUT,
        [ROCE_EVENT_SEQUENCE_NAK_RECEIVED] = MANA_COUNTER_REQUESTER_SEQUENCE_NAK,
        [ROCE_EVENT_RNR_NAK_RECEIVED] = MANA_COUNTER_REQUESTER_RNR_NAK,
        [ROCE_EVENT_IMPLICIT_NAK] = MANA_COUNTER_IMPLICIT_NAK,
        [ROCE_EVENT_STALE_RESPONSE] = MANA_COUNTER_DUPLICATES_RECEIVED,
        [ROCE_EVENT_RNR_NAK_SENT] = MANA_COUNTER_RESPONDER_RNR_NAK,
        [ROCE_EVENT_OUT_OF_SEQUENCE] = MANA_COUNTER_OUT_OF_SEQUENCE,
        [ROCE_EVENT_DUPLICATE_REQUEST] = MANA_COUNTER_DUPLICATE_REQUEST,
    };
    struct wire_qp *connection = connection_of(roce);
    struct port_counters *counters = connection->wire->counters;

    if (event == ROCE_EVENT_RETRY)
        connection->qp->counters[EXT_QP_COUNTER_RETRIES]++;
    else if (event == ROCE_EVENT_PROBE)
        counters->extended[EXT_PORT_PROBES]++;
    else if (event == ROCE_EVENT_DROPPED)
        counters->extended[EXT_PORT_UNEXPECTED]++;
    else
        counters->mana[mana_counters[event]]++;
    if (event == ROCE_EVENT_RNR_NAK_RECEIVED)
        connection->qp->counters[EXT_QP_COUNTER_RNR_NAKS]++;
}

const struct roce_operations connection_operations = {
    .request = describe,
    .gather = gather,
    .scatter = scatter,
    .run_local = run_local,
    .complete = complete,
    .deliver = deliver,
    .read = serve_read,
    .atomic = serve_atomic,
    .violated = violated,
    .refused = refused,
    .transmit = transmit,
    .set_timer = set_timer,
    .count = count_event,
};
