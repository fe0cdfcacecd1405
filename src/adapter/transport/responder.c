/* Checks the order and form of a peer's requests, and delivers sends and writes. */
#include "transport/turn.h"

static void reply(struct roce_qp *qp, uint8_t syndrome)
{
    qp->responder.reply = syndrome;
    roce_qp_schedule(qp);
}

void roce_responder_refuse(struct roce_qp *qp, uint64_t psn, enum roce_verdict verdict)
{
    struct roce_responder *rs = &qp->responder;

    rs->in_message = false;
    if (qp->service != ROCE_RC) {
        roce_count(qp, ROCE_EVENT_DROPPED);
        if (verdict != ROCE_NOT_READY)
            qp->port->ops->refused(qp);
        return;
    }
    rs->refusal = verdict;
    rs->refused_psn = psn;
    roce_qp_schedule(qp);
}

void roce_responder_reject(struct roce_qp *qp, enum roce_violation violation,
                           const struct roce_packet *packet)
{
    /* On UC it is what a loss looks like. */
    if (qp->service != ROCE_RC) {
        qp->responder.in_message = false;
        roce_count(qp, ROCE_EVENT_DROPPED);
        return;
    }
    qp->port->ops->violated(qp, violation, packet);
    roce_responder_refuse(qp, qp->responder.expected, ROCE_REFUSED_INVALID);
}

/* The rule that `packet` breaks at `offset` in the message that `head` began. */
static enum roce_violation check_payload(const struct roce_qp *qp, const struct roce_packet *head,
                                         const struct roce_packet *packet, uint32_t offset)
{
    uint64_t end = (uint64_t)offset + packet->length;
    bool last = packet->flags & ROCE_LAST;

    if (packet->operation != head->operation || !(packet->flags & ROCE_FIRST) != (offset > 0))
        return ROCE_BAD_OPCODE;
    if (packet->length > qp->mtu || (!last && packet->length < qp->mtu) ||
        (offset && !packet->length) || end > ROCE_MAX_MESSAGE)
        return ROCE_BAD_LENGTH;
    if (head->operation == ROCE_WRITE && (last ? end != head->dma_length : end >= head->dma_length))
        return ROCE_BAD_LENGTH;
    return ROCE_NO_VIOLATION;
}

/* Hands over `count` checked packets that continue the current message. */
static enum roce_verdict deliver(struct roce_qp *qp, const struct roce_packet *packets,
                                 unsigned count)
{
    struct roce_responder *rs = &qp->responder;
    struct iovec pieces[ROCE_BURST_PACKETS];
    const struct roce_packet *last = &packets[count - 1];
    struct roce_delivery delivery = {
        .head = &rs->head,
        .tail = last->flags & ROCE_LAST ? last : NULL,
        .offset = rs->offset,
        .pieces = pieces,
        .piece_count = count,
    };
    bool wants_ack = delivery.tail;

    for (unsigned i = 0; i < count; i++) {
        pieces[i] = (struct iovec){packets[i].payload, packets[i].length};
        delivery.length += packets[i].length;
        wants_ack |= (packets[i].flags & ROCE_ACK_REQUEST) != 0;
    }
    enum roce_verdict verdict = qp->port->ops->deliver(qp, &delivery);
    if (verdict != ROCE_ACCEPTED)
        return verdict;

    rs->expected += count;
    rs->offset += delivery.length;
    rs->in_message = !delivery.tail;
    rs->msn += !rs->in_message;
    rs->nak_sent = false;
    if (qp->service != ROCE_RC || !(wants_ack || rs->reply))
        return ROCE_ACCEPTED;
    if ((last->flags & ROCE_ONLY) == ROCE_ONLY && !rs->reply && !rs->unanswered)
        roce_dialogue_hear(qp);
    reply(qp, ROCE_ACK);
    return ROCE_ACCEPTED;
}

/* How many packets in a row, after a good first one, continue its message. */
static unsigned run_length(const struct roce_qp *qp, const struct roce_packet *packets,
                           unsigned count)
{
    const struct roce_responder *rs = &qp->responder;
    unsigned run = 1;

    while (run < count && !(packets[run - 1].flags & ROCE_LAST) &&
           packets[run].service == qp->service &&
           packets[run].psn == ((rs->expected + run) & ROCE_PSN_MASK) &&
           check_payload(qp, &rs->head, &packets[run], rs->offset + run * qp->mtu) ==
               ROCE_NO_VIOLATION)
        run++;
    return run;
}

/* The first packet is at `expected`, and part of a send or write. */
static unsigned take_payload(struct roce_qp *qp, const struct roce_packet *packets, unsigned count)
{
    struct roce_responder *rs = &qp->responder;

    if (!rs->in_message) {
        rs->head = *packets;
        rs->head.payload = NULL;
        rs->offset = 0;
    }
    enum roce_violation violation = check_payload(qp, &rs->head, packets, rs->offset);
    if (violation != ROCE_NO_VIOLATION) {
        roce_responder_reject(qp, violation, packets);
        return 1;
    }

    unsigned run = run_length(qp, packets, count);
    enum roce_verdict verdict = deliver(qp, packets, run);
    /* A write needs its receive only at the last packet, and that is the one to refuse. */
    if (verdict == ROCE_NOT_READY && rs->head.operation == ROCE_WRITE && run > 1)
        verdict = deliver(qp, packets, --run);

    if (verdict == ROCE_NOT_READY && qp->service == ROCE_RC) {
        roce_count(qp, ROCE_EVENT_RNR_NAK_SENT);
        rs->nak_sent = true;
        rs->last_stray = rs->expected;
        reply(qp, ROCE_KIND_RNR | qp->limits.rnr_timer);
    } else if (verdict != ROCE_ACCEPTED) {
        roce_responder_refuse(qp, rs->expected, verdict);
    }
    return run;
}

/* One NAK for each gap, and another when the requester has gone back and lost the packet again. */
static void take_early(struct roce_qp *qp, uint64_t psn)
{
    struct roce_responder *rs = &qp->responder;

    roce_count(qp, ROCE_EVENT_OUT_OF_SEQUENCE);
    if (!rs->nak_sent || (psn < rs->last_stray && rs->reply <= ROCE_ACK))
        reply(qp, ROCE_NAK_SEQUENCE);
    rs->nak_sent = true;
    rs->last_stray = psn;
}

static void take_duplicate(struct roce_qp *qp, const struct roce_packet *packet, uint64_t psn)
{
    roce_count(qp, ROCE_EVENT_DUPLICATE_REQUEST);
    if (roce_fetches(packet->operation))
        roce_answer_repeat(qp, packet, psn);
    else if (!qp->responder.reply && packet->flags & (ROCE_ACK_REQUEST | ROCE_LAST))
        reply(qp, ROCE_ACK);
}

static unsigned receive_reliable(struct roce_qp *qp, const struct roce_packet *packets,
                                 unsigned count)
{
    struct roce_responder *rs = &qp->responder;
    uint64_t psn = roce_psn_widen(rs->expected, packets->psn);

    roce_dialogue_interrupt(qp);
    if (rs->refusal)
        roce_count(qp, ROCE_EVENT_DROPPED);
    else if (psn > rs->expected)
        take_early(qp, psn);
    else if (psn < rs->expected)
        take_duplicate(qp, packets, psn);
    else if (packets->operation == ROCE_UNKNOWN ||
             (roce_fetches(packets->operation) && rs->in_message))
        roce_responder_reject(qp, ROCE_BAD_OPCODE, packets);
    else if (!roce_fetches(packets->operation))
        return take_payload(qp, packets, count);
    else
        roce_answer_accept(qp, packets);
    return 1;
}

unsigned roce_responder_receive(struct roce_qp *qp, const struct roce_packet *packets,
                                unsigned count)
{
    struct roce_responder *rs = &qp->responder;

    if (qp->service == ROCE_RC)
        return receive_reliable(qp, packets, count);
    if (packets->operation == ROCE_UNKNOWN) {
        roce_count(qp, ROCE_EVENT_DROPPED);
        return 1;
    }

    /* Without retries a gap ends the message, and any first packet starts the next. */
    bool in_order = packets->psn == (rs->expected & ROCE_PSN_MASK);
    if (!in_order)
        roce_count(qp, ROCE_EVENT_OUT_OF_SEQUENCE);
    if (!in_order || packets->flags & ROCE_FIRST)
        rs->in_message = false;
    rs->expected = packets->psn;
    return take_payload(qp, packets, count);
}
