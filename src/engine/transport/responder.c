/* Checks the order and form of a peer's requests, and delivers sends and writes. */
#include "engine/transport/turn.h"

static void reply(struct roce_qp *qp, uint8_t syndrome)
{
    qp->responder.reply = syndrome;
    roce_owner_schedule(qp);
}

void roce_responder_refuse(struct roce_qp *qp, uint64_t psn, enum roce_verdict verdict)
{
    struct roce_responder *rs = &qp->responder;

    rs->in_message = false;
    if (qp->service != ROCE_RC) {
        roce_owner_count(qp, ROCE_EVENT_DROPPED);
        if (verdict != ROCE_NOT_READY)
            roce_owner_refused(qp);
        return;
    }
    rs->refusal = verdict;
    rs->refused_psn = psn;
    roce_owner_schedule(qp);
}

void roce_responder_reject(struct roce_qp *qp, enum roce_violation violation,
                           const struct roce_packet *packet)
{
    /* On UC it is what a loss looks like. */
    if (qp->service != ROCE_RC) {
        qp->responder.in_message = false;
        roce_owner_count(qp, ROCE_EVENT_DROPPED);
        return;
    }
    roce_owner_violated(qp, violation, packet);
    roce_responder_refuse(qp, qp->responder.expected, ROCE_REFUSED_INVALID);
}

/* The rule that `segment` breaks at `offset` in the message that `head` began. */
static enum roce_violation check_payload(const struct roce_qp *qp, const struct roce_packet *head,
                                         const struct roce_packet *segment, uint32_t offset)
{
    uint64_t end = (uint64_t)offset + segment->length;
    uint32_t full = roce_segment_packets(segment) * qp->mtu;
    bool last = segment->flags & ROCE_LAST;

    if (segment->operation != head->operation || !(segment->flags & ROCE_FIRST) != (offset > 0))
        return ROCE_BAD_OPCODE;
    if (segment->length > full || (!last && segment->length < full) ||
        (offset && !segment->length) || end > ROCE_MAX_MESSAGE)
        return ROCE_BAD_LENGTH;
    if (head->operation == ROCE_WRITE && (last ? end != head->dma_length : end >= head->dma_length))
        return ROCE_BAD_LENGTH;
    return ROCE_NO_VIOLATION;
}

/* Moves past a segment that has been placed, and continues the message that `head` began. */
static void accept_payload(struct roce_qp *qp, const struct roce_packet *head,
                           const struct roce_packet *segment)
{
    struct roce_responder *rs = &qp->responder;

    rs->offset = (rs->in_message ? rs->offset : 0) + segment->length;
    rs->expected += roce_segment_packets(segment);
    rs->in_message = !(segment->flags & ROCE_LAST);
    if (rs->in_message && head == segment)
        rs->head = *head;
    rs->msn += !rs->in_message;
    rs->nak_sent = false;
    if (qp->service == ROCE_RC && !(segment->flags & ROCE_PLACED) &&
        (segment->flags & (ROCE_LAST | ROCE_ACK_REQUEST) || rs->reply))
        reply(qp, ROCE_ACK);
}

/* Takes a segment of a send or write at `expected`. Returns as roce_responder_receive(). */
static bool take_payload(struct roce_qp *qp, const struct roce_packet *segment)
{
    struct roce_responder *rs = &qp->responder;
    const struct roce_packet *head = rs->in_message ? &rs->head : segment;
    uint32_t offset = rs->in_message ? rs->offset : 0;
    enum roce_violation violation = check_payload(qp, head, segment, offset);
    bool several = segment->length > segment->mtu;

    if (unlikely(violation != ROCE_NO_VIOLATION)) {
        if (!several)
            roce_responder_reject(qp, violation, segment);
        return !several;
    }
    enum roce_verdict verdict = roce_owner_deliver(qp, head, segment, offset);

    if (likely(verdict == ROCE_ACCEPTED)) {
        accept_payload(qp, head, segment);
    } else if (verdict == ROCE_NOT_READY && head->operation == ROCE_WRITE && several) {
        return false; /* only its last packet needs the receive, and is to be refused */
    } else if (verdict == ROCE_NOT_READY && qp->service == ROCE_RC) {
        roce_owner_count(qp, ROCE_EVENT_RNR_NAK_SENT);
        rs->nak_sent = true;
        rs->last_stray = rs->expected;
        reply(qp, ROCE_KIND_RNR | qp->limits.rnr_timer);
    } else {
        roce_responder_refuse(qp, rs->expected, verdict);
    }
    return true;
}

/* One NAK for each gap, and another when the requester has gone back and lost the packet again. */
static void take_early(struct roce_qp *qp, uint64_t psn)
{
    struct roce_responder *rs = &qp->responder;

    roce_owner_count(qp, ROCE_EVENT_OUT_OF_SEQUENCE);
    if (!rs->nak_sent || (psn < rs->last_stray && rs->reply <= ROCE_ACK))
        reply(qp, ROCE_NAK_SEQUENCE);
    rs->nak_sent = true;
    rs->last_stray = psn;
}

static void take_duplicate(struct roce_qp *qp, const struct roce_packet *packet, uint64_t psn)
{
    roce_owner_count(qp, ROCE_EVENT_DUPLICATE_REQUEST);
    if (roce_fetches(packet->operation))
        roce_answer_repeat(qp, packet, psn);
    else if (!qp->responder.reply && packet->flags & (ROCE_ACK_REQUEST | ROCE_LAST))
        reply(qp, ROCE_ACK);
}

static bool receive_reliable(struct roce_qp *qp, const struct roce_packet *segment)
{
    struct roce_responder *rs = &qp->responder;
    uint64_t psn = roce_psn_widen(rs->expected, segment->psn);

    if (unlikely(rs->refusal))
        roce_owner_count(qp, ROCE_EVENT_DROPPED);
    else if (unlikely(psn > rs->expected))
        take_early(qp, psn);
    else if (unlikely(psn < rs->expected && segment->length > segment->mtu))
        return false;
    else if (unlikely(psn < rs->expected))
        take_duplicate(qp, segment, psn);
    else if (segment->operation == ROCE_UNKNOWN ||
             (roce_fetches(segment->operation) && rs->in_message))
        roce_responder_reject(qp, ROCE_BAD_OPCODE, segment);
    else if (!roce_fetches(segment->operation))
        return take_payload(qp, segment);
    else
        roce_answer_accept(qp, segment);
    return true;
}

bool roce_responder_receive(struct roce_qp *qp, const struct roce_packet *segment)
{
    struct roce_responder *rs = &qp->responder;

    if (unlikely(segment->length > segment->mtu && segment->mtu != qp->mtu))
        return false;
    if (qp->service == ROCE_RC)
        return receive_reliable(qp, segment);
    if (segment->operation == ROCE_UNKNOWN) {
        roce_owner_count(qp, ROCE_EVENT_DROPPED);
        return true;
    }

    /* Without retries a gap ends the message, and any first packet starts the next. */
    bool in_order = segment->psn == (rs->expected & ROCE_PSN_MASK);
    if (!in_order)
        roce_owner_count(qp, ROCE_EVENT_OUT_OF_SEQUENCE);
    if (!in_order || segment->flags & ROCE_FIRST)
        rs->in_message = false;
    rs->expected = segment->psn;
    return take_payload(qp, segment);
}
