/* Applies acknowledgements, NAKs, read data and atomic results to an RC requester. */
#include "engine/transport/turn.h"

/* The owner may have withdrawn it by stopping the queue pair. */
static const struct roce_request *oldest(struct roce_qp *qp)
{
    return qp->requester.running ? roce_owner_request(qp, 0) : NULL;
}

/* Moves `unacked` towards `end`, but not past the oldest request, which it may complete. */
static void settle(struct roce_qp *qp, const struct roce_request *request, uint64_t end)
{
    struct roce_requester *rq = &qp->requester;
    uint64_t request_end = rq->oldest_psn + roce_packet_count(request->length, qp->mtu);

    rq->unacked = MIN(end, request_end);
    rq->next = MAX(rq->next, rq->unacked);
    if (rq->unacked == request_end)
        roce_requester_retire(qp, request);
}

/*
 * The peer has carried out all before `end`. That completes sends and writes, but a read or atomic
 * needs its data: returns false at one, whose response must have been lost.
 */
static bool acknowledge(struct roce_qp *qp, uint64_t end)
{
    struct roce_requester *rq = &qp->requester;
    const struct roce_request *request;
    uint64_t before = rq->unacked;

    while (rq->unacked < end && (request = oldest(qp)) && !roce_fetches(request->operation))
        settle(qp, request, end);
    if (rq->unacked > before)
        roce_retry_progress(qp);
    if (!rq->running)
        return false;
    if (rq->unacked >= end)
        return true;

    /* The responses already on their way tell nothing new, until they start over. */
    if (!rq->recovering || end < rq->last_stray) {
        roce_owner_count(qp, ROCE_EVENT_IMPLICIT_NAK);
        roce_retry_lost(qp);
    }
    rq->last_stray = end;
    return false;
}

static void take_nak(struct roce_qp *qp, const struct roce_packet *nak)
{
    uint8_t syndrome = nak->syndrome;

    if ((syndrome & ROCE_SYNDROME_KIND) == ROCE_KIND_RNR) {
        roce_owner_count(qp, ROCE_EVENT_RNR_NAK_RECEIVED);
        roce_retry_not_ready(qp, nak);
        return;
    }
    switch (syndrome) {
    case ROCE_NAK_SEQUENCE:
        roce_owner_count(qp, ROCE_EVENT_SEQUENCE_NAK_RECEIVED);
        roce_retry_lost(qp);
        break;
    case ROCE_NAK_INVALID_REQUEST:
        roce_requester_fail(qp, ROCE_REMOTE_INVALID_REQUEST);
        break;
    case ROCE_NAK_ACCESS:
        roce_requester_fail(qp, ROCE_REMOTE_ACCESS_ERROR);
        break;
    default:
        roce_requester_fail(qp, ROCE_REMOTE_OPERATION_ERROR);
    }
}

static bool is_reserved(uint8_t syndrome)
{
    return syndrome > ROCE_NAK_OPERATION ||
           (syndrome >= ROCE_KIND_RNR * 2 && syndrome < ROCE_KIND_NAK);
}

/* Whether `segment` can be the next responses of the oldest request, a read. */
static bool fits_read(struct roce_qp *qp, const struct roce_request *request,
                      const struct roce_packet *segment)
{
    struct roce_requester *rq = &qp->requester;
    const struct roce_fetch *fetch = roce_nth_fetch(rq, 0);
    uint64_t count = roce_segment_packets(segment), psn = rq->unacked;
    uint32_t missing = request->length - (psn - rq->oldest_psn) * qp->mtu;

    if (segment->operation != ROCE_READ_RESPONSE || psn + count > fetch->end ||
        segment->length != MIN(missing, count * qp->mtu) ||
        !(segment->flags & ROCE_LAST) != (psn + count < fetch->end))
        return false;
    if (psn == fetch->psn)
        return segment->flags & ROCE_FIRST;
    /* A responder may take a retry as a new read, or carry on with the old one. */
    return !(segment->flags & ROCE_FIRST) || psn == rq->retry_psn;
}

/* The segment is a response with data at `unacked`. */
static void take_data(struct roce_qp *qp, const struct roce_packet *segment)
{
    struct roce_requester *rq = &qp->requester;
    const struct roce_request *request = oldest(qp);
    uint64_t original = segment->operand, end = rq->unacked + roce_segment_packets(segment);

    if (!request)
        return;
    bool reads = roce_fetches(request->operation) && !roce_is_atomic(request->operation);

    if (reads
            ? !fits_read(qp, request, segment)
            : !roce_fetches(request->operation) || segment->operation != ROCE_ATOMIC_ACKNOWLEDGE) {
        roce_requester_fail(qp, ROCE_BAD_RESPONSE);
    } else if (!roce_owner_scatter(qp, (rq->unacked - rq->oldest_psn) * qp->mtu,
                                   reads ? segment->payload : (void *)&original,
                                   reads ? segment->length : sizeof(original))) {
        roce_requester_fail(qp, ROCE_LOCAL_ERROR);
    } else if (rq->running) {
        if (end == roce_nth_fetch(rq, 0)->end) {
            rq->oldest_fetch = (rq->oldest_fetch + 1) % ROCE_MAX_READS;
            rq->fetch_count--;
        }
        settle(qp, request, end);
        roce_retry_progress(qp);
    }
}

bool roce_requester_receive(struct roce_qp *qp, const struct roce_packet *segment)
{
    struct roce_requester *rq = &qp->requester;
    uint64_t psn = roce_psn_widen(rq->unacked, segment->psn);
    bool is_ack = (segment->syndrome & ROCE_SYNDROME_KIND) == ROCE_KIND_ACK;
    bool has_data = segment->operation != ROCE_ACKNOWLEDGE;

    if (unlikely(segment->length > segment->mtu && (segment->mtu != qp->mtu || psn < rq->unacked)))
        return false;
    rq->last_response.opcode = segment->opcode;
    rq->last_response.syndrome = segment->syndrome;
    rq->last_response.last = segment->flags & ROCE_LAST;
    rq->last_response.length = segment->length > segment->mtu ? 0 : segment->length;
    if (!rq->progressed && !has_data)
        rq->peer_expects = psn + is_ack;
    if (psn >= rq->unsent || is_reserved(segment->syndrome) || (has_data && !is_ack)) {
        roce_owner_count(qp, ROCE_EVENT_DROPPED);
    } else if (psn < rq->unacked) {
        /* A read's PSNs are all taken when it arrives, so its refusal can name an early one. */
        if (segment->syndrome > ROCE_NAK_SEQUENCE && psn >= rq->oldest_psn)
            take_nak(qp, segment);
        else
            roce_owner_count(qp, ROCE_EVENT_STALE_RESPONSE);
    } else if (!has_data && is_ack) {
        acknowledge(qp, psn + 1);
    } else if (acknowledge(qp, psn)) {
        (has_data ? take_data : take_nak)(qp, segment);
    }
    return true;
}
