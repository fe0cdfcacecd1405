/* What the transport asks of its owner, served by a queue pair and its link. */
#include "engine/rdma/receive_side.h"
#include "engine/rdma/send_side.h"
#include "engine/rdma/sockets.h"
#include "engine/rdma/xrc.h"
#include "mana/cqe.h"

static struct engine_qp *owner_of(struct roce_qp *roce)
{
    return container_of(roce, struct engine_qp, roce);
}

const struct roce_request *roce_owner_request(struct roce_qp *roce, uint32_t index)
{
    const struct work_request *request = send_side_get(owner_of(roce), index);

    return request ? &request->message : NULL;
}

bool roce_owner_gather(struct roce_qp *roce, uint32_t index, uint32_t offset, void *bytes,
                       uint32_t length)
{
    struct engine_qp *qp = owner_of(roce);

    return send_side_copy(qp, qp->requests[(qp->oldest + index) % QP_REQUESTS_MAX], offset, bytes,
                          length);
}

bool roce_owner_scatter(struct roce_qp *roce, uint32_t offset, void *bytes, uint32_t length)
{
    return roce_owner_gather(roce, 0, offset, bytes, length);
}

/* Whether a packet with this much payload shows that its sender has another path MTU. */
static bool shows_other_mtu(const struct roce_qp *roce, uint32_t length, bool last)
{
    return length > roce->mtu ||
           (!last && length < roce->mtu && length >= ROCE_MIN_MTU && is_power_of_two(length));
}

static __attribute__((noinline)) void fail_oldest(struct roce_qp *roce, enum roce_status status)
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
    struct engine_qp *qp = owner_of(roce);
    const struct roce_requester *rq = &roce->requester;
    struct ext_fault fault = {.code = causes[status].code, .reason = causes[status].reason};

    if (status == ROCE_RETRIES_EXCEEDED && rq->peer_expects &&
        (rq->peer_expects < rq->unacked || rq->peer_expects > rq->unsent)) {
        fault.reason = EXT_FAULT_PEER_PSN;
        fault.detail[0] = rq->unacked & ROCE_PSN_MASK;
        fault.detail[1] = rq->peer_expects & ROCE_PSN_MASK;
    } else if (status == ROCE_RETRIES_EXCEEDED) {
        fault.detail[0] = roce->limits.retries;
        fault.detail[1] = qp->heard_at ? engine_now(qp->engine) - qp->heard_at : UINT64_MAX;
    } else if (status == ROCE_RNR_RETRIES_EXCEEDED) {
        fault.detail[0] = roce->limits.rnr_retries;
        fault.detail[1] = rq->last_response.syndrome & ~ROCE_SYNDROME_KIND;
    } else if (status == ROCE_REMOTE_INVALID_REQUEST) {
        const struct roce_request *request = roce_owner_request(roce, 0);

        fault.detail[0] =
            request->length > ROCE_MIN_MTU && request->operation <= ROCE_WRITE ? roce->mtu : 0;
    } else if (status == ROCE_BAD_RESPONSE &&
               shows_other_mtu(roce, rq->last_response.length, rq->last_response.last)) {
        fault.reason = EXT_FAULT_PATH_MTU;
        fault.detail[0] = rq->last_response.length;
        fault.detail[1] = roce->mtu;
    } else if (status == ROCE_BAD_RESPONSE) {
        fault.detail[0] = rq->last_response.opcode;
        fault.detail[1] = rq->unacked & ROCE_PSN_MASK;
    }
    send_side_fail(qp, status == ROCE_LOCAL_ERROR ? NULL : &fault);
}

void roce_owner_complete(struct roce_qp *roce, enum roce_status status)
{
    if (likely(status == ROCE_SUCCESS))
        send_side_complete(owner_of(roce));
    else
        fail_oldest(roce, status);
}

/* `tail` is the segment that may carry an immediate or a key to invalidate. */
static struct roce_request message_of(const struct roce_packet *head,
                                      const struct roce_packet *tail)
{
    return (struct roce_request){
        .operation = head->operation,
        .flags = tail->flags,
        .immediate = tail->immediate,
        .length = roce_is_atomic(head->operation) ? sizeof(uint64_t)
                  : head->operation == ROCE_SEND  ? 0
                                                  : head->dma_length,
        .rkey = head->rkey,
        .psn = (tail->psn + roce_segment_packets(tail) - 1) & ROCE_PSN_MASK,
        .address = head->address,
        .operand = head->operand,
        .compare = head->compare,
    };
}

enum roce_verdict roce_owner_deliver(struct roce_qp *roce, const struct roce_packet *head,
                                     const struct roce_packet *segment, uint32_t offset)
{
    struct engine_qp *qp = owner_of(roce);
    struct roce_request message = message_of(head, segment);
    bool last = segment->flags & ROCE_LAST;
    bool placed = (segment->flags & (ROCE_PLACED | ROCE_IMMEDIATE)) == ROCE_PLACED &&
                  head->operation == ROCE_WRITE;
    enum roce_verdict verdict =
        unlikely(placed)
            ? ROCE_ACCEPTED
            : receive_side_copy(qp, &message, offset, segment->payload, segment->length, last);

    if (segment->flags == (ROCE_ONLY | ROCE_ACK_REQUEST) && head->operation == ROCE_WRITE)
        qp->engine->direct.latest = (struct direct_target){qp->qpn, head->rkey, head->address};
    if (likely(verdict == ROCE_ACCEPTED) && last)
        receive_side_finish(qp, &message, offset + segment->length);
    if (unlikely(verdict == ROCE_NOT_READY) && qp->type == QP_RC)
        qp->owes_ready = true;
    return verdict;
}

enum roce_verdict roce_owner_read(struct roce_qp *roce, const struct roce_packet *request,
                                  uint32_t offset, void *bytes, uint32_t length)
{
    struct engine_qp *qp = owner_of(roce);
    struct roce_request message = message_of(request, request);
    enum roce_verdict verdict = receive_side_copy(qp, &message, offset, bytes, length, false);

    if (verdict == ROCE_ACCEPTED && !bytes)
        receive_side_finish(qp, &message, message.length);
    return verdict;
}

enum roce_verdict roce_owner_atomic(struct roce_qp *roce, const struct roce_packet *request,
                                    uint64_t *original)
{
    struct roce_request message = message_of(request, request);

    if (message.operation == ROCE_FLUSH)
        return receive_side_flush_range(owner_of(roce), &message);
    return receive_side_atomic(owner_of(roce), &message, original);
}

void roce_owner_violated(struct roce_qp *roce, enum roce_violation violation,
                         const struct roce_packet *packet)
{
    struct engine_qp *qp = owner_of(roce);
    struct roce_request message = message_of(packet, packet);

    if (violation == ROCE_TOO_MANY_READS)
        receive_side_refuse(qp, &message, EXT_FAULT_READ_DEPTH, roce->limits.reads_in, 0);
    else if (violation == ROCE_MISALIGNED)
        receive_side_refuse(qp, &message, EXT_FAULT_MISALIGNED, 0, 0);
    else if (violation == ROCE_BAD_LENGTH &&
             shows_other_mtu(roce, packet->length, packet->flags & ROCE_LAST))
        receive_side_refuse(qp, NULL, EXT_FAULT_PATH_MTU, packet->length, roce->mtu);
    else
        receive_side_refuse(qp, NULL, EXT_FAULT_BAD_PACKET, packet->opcode, packet->psn);
}

void roce_owner_refused(struct roce_qp *roce)
{
    receive_side_fail(owner_of(roce));
}

bool roce_owner_reserve(struct roce_qp *roce, struct roce_packet *segment)
{
    struct engine_qp *qp = owner_of(roce);

    segment->source_qpn = qp->qpn;
    if (unlikely(qp->by_socket)) {
        sockets_reserve(qp, segment);
        return true;
    }
    return qp->link && link_reserve(&qp->engine->links, qp->link, segment, &qp->link_waiter);
}

/* The adapter knows whom a queue pair is connected to, so an XRC request names the SRQ instead. */
static __attribute__((noinline)) void send_to_adapter(struct engine_qp *qp,
                                                      const struct roce_packet *segment)
{
    struct roce_packet addressed = *segment;

    if (qp_is_xrc(qp) && segment->operation < ROCE_LOCAL)
        addressed.qpn = send_side_get(qp, qp->roce.requester.index)->datagram.qpn;
    link_send(&qp->engine->links, qp->link, &addressed, roce_path_ecn(&qp->roce), NULL);
}

void roce_owner_transmit(struct roce_qp *roce, const struct roce_packet *segment)
{
    struct engine_qp *qp = owner_of(roce);
    struct roce_packet placed;

    if (unlikely(qp->by_socket)) {
        sockets_send(qp, segment);
        return;
    }

    if (segment->operation == ROCE_WRITE && unlikely(ring_has_offer(&qp->link->ring))) {
        placed = *segment;
        direct_write_try(qp, &placed);
        segment = &placed;
    }
    if (unlikely(qp->link->peer == ENGINE_UPLINK))
        send_to_adapter(qp, segment);
    else
        link_send_connected(&qp->engine->links, qp->link, segment, qp->addresses_out);
    qp->sent_until = qp->link->ring.out.written;
}

void operations_signal(struct engine_qp *qp, enum frame_operation operation, uint32_t number)
{
    struct roce_packet signal = {
        .operation = operation,
        .mtu = ROCE_MIN_MTU,
        .qpn = qp->attributes.peer_qpn,
        .source_qpn = qp->qpn,
        .msn = number,
    };

    if (qp->link->peer != ENGINE_UPLINK &&
        link_reserve(&qp->engine->links, qp->link, &signal, NULL))
        roce_owner_transmit(&qp->roce, &signal);
}

/*
 * A ring loses nothing, so silence means that its reader is slow or stopped, unless it says
 * otherwise. Beyond the uplink nobody can be asked.
 */
bool roce_owner_is_silent(struct roce_qp *roce, uint32_t epoch)
{
    struct engine_qp *qp = owner_of(roce);
    struct link *link = qp->link;

    if (link->gone || qp->by_socket)
        return true;
    if (!link->ring.mapping || ring_consumed(&link->ring) < qp->sent_until)
        return false;
    operations_signal(qp, FRAME_INQUIRY, epoch);
    return link->peer == ENGINE_UPLINK;
}

void roce_owner_schedule(struct roce_qp *roce)
{
    agenda_schedule(&owner_of(roce)->engine->agenda, &owner_of(roce)->task);
}

uint64_t roce_owner_now(struct roce_qp *roce)
{
    return engine_now(owner_of(roce)->engine);
}

void roce_owner_set_timer(struct roce_qp *roce, uint64_t deadline)
{
    agenda_set_timer(&owner_of(roce)->engine->agenda, &owner_of(roce)->timer, deadline);
}

void roce_owner_count(struct roce_qp *roce, enum roce_event event)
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
        [ROCE_EVENT_CNP_RECEIVED] = MANA_COUNTER_CNPS_RECEIVED,
    };
    /* No event is counted by the first of these. */
    static const uint8_t extended_counters[ROCE_EVENTS] = {
        [ROCE_EVENT_PROBE] = EXT_PORT_PROBES,
        [ROCE_EVENT_DROPPED] = EXT_PORT_UNEXPECTED,
        [ROCE_EVENT_MARKED] = EXT_PORT_ECN_MARKS,
        [ROCE_EVENT_CNP_SENT] = EXT_PORT_CNPS_SENT,
    };
    struct engine_qp *qp = owner_of(roce);
    struct port_counters *counters = qp->engine->counters;

    if (event == ROCE_EVENT_RETRY)
        qp->status->counters[EXT_QP_COUNTER_RETRIES]++;
    else if (extended_counters[event])
        counters->extended[extended_counters[event]]++;
    else
        counters->mana[mana_counters[event]]++;
    if (event == ROCE_EVENT_RNR_NAK_RECEIVED)
        qp->status->counters[EXT_QP_COUNTER_RNR_NAKS]++;
}
