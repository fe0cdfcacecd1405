/* Sends an RC responder's read data, atomic results, ACKs and NAKs, in the order of their PSNs. */
#include "engine/transport/turn.h"

static struct roce_answer *nth_oldest(struct roce_responder *rs, unsigned n)
{
    return &rs->answers[(rs->oldest_answer + n) % ROCE_MAX_READS];
}

/* Those that the requester cannot have seen the end of. A repeat may be one that it has. */
static unsigned reads_in_progress(const struct roce_responder *rs)
{
    unsigned count = 0;

    for (unsigned i = 0; rs->unanswered && i < ROCE_MAX_READS; i++)
        count += rs->answers[i].next < rs->answers[i].end && !rs->answers[i].repeated;
    return count;
}

static enum roce_violation check_fetch(const struct roce_qp *qp, const struct roce_packet *packet)
{
    if (reads_in_progress(&qp->responder) >= qp->limits.reads_in)
        return ROCE_TOO_MANY_READS;
    if (packet->operation == ROCE_READ && packet->dma_length > ROCE_MAX_MESSAGE)
        return ROCE_BAD_LENGTH;
    if (packet->operation == ROCE_ATOMIC_WRITE && packet->dma_length != sizeof(uint64_t))
        return ROCE_BAD_LENGTH;
    if (packet->operation != ROCE_READ && packet->operation != ROCE_FLUSH &&
        packet->address % sizeof(uint64_t))
        return ROCE_MISALIGNED;
    return ROCE_NO_VIOLATION;
}

void roce_answer_accept(struct roce_qp *qp, const struct roce_packet *packet)
{
    struct roce_responder *rs = &qp->responder;
    enum roce_violation violation = check_fetch(qp, packet);
    uint32_t length = packet->operation == ROCE_READ ? packet->dma_length : 0;
    uint64_t value = packet->address;

    if (violation != ROCE_NO_VIOLATION) {
        roce_responder_reject(qp, violation, packet);
        return;
    }
    enum roce_verdict verdict = packet->operation == ROCE_READ
                                    ? roce_owner_read(qp, packet, 0, NULL, 0)
                                    : roce_owner_atomic(qp, packet, &value);
    if (verdict != ROCE_ACCEPTED) {
        roce_responder_refuse(qp, rs->expected, verdict);
        return;
    }

    struct roce_answer *answer = nth_oldest(rs, 0);
    rs->unanswered += answer->next == answer->end;
    *answer = (struct roce_answer){
        .psn = rs->expected,
        .end = rs->expected + roce_packet_count(length, qp->mtu),
        .start = rs->expected,
        .next = rs->expected,
        .value = value,
        .rkey = packet->rkey,
        .length = length,
        .msn = ++rs->msn,
        .operation = packet->operation,
    };
    rs->oldest_answer = (rs->oldest_answer + 1) % ROCE_MAX_READS;
    rs->expected = answer->end;
    rs->nak_sent = false;
    rs->reply = 0; /* its response acknowledges all before it */
    roce_owner_schedule(qp);
}

/* A retried read may ask only for the rest of what was asked for before. No bytes need no key. */
static bool is_repeat_of(const struct roce_qp *qp, const struct roce_answer *answer,
                         const struct roce_packet *packet, uint64_t psn)
{
    if (psn < answer->psn || psn >= answer->end || packet->operation != answer->operation)
        return false;
    uint32_t skipped = (psn - answer->psn) * qp->mtu;
    return answer->operation != ROCE_READ || ((packet->rkey == answer->rkey || !answer->length) &&
                                              packet->address == answer->value + skipped &&
                                              packet->dma_length == answer->length - skipped);
}

void roce_answer_repeat(struct roce_qp *qp, const struct roce_packet *packet, uint64_t psn)
{
    struct roce_responder *rs = &qp->responder;

    for (unsigned i = 0; i < ROCE_MAX_READS; i++) {
        struct roce_answer *answer = &rs->answers[i];

        if (!is_repeat_of(qp, answer, packet, psn))
            continue;
        answer->repeated |= answer->next > psn;
        rs->unanswered += answer->next == answer->end;
        answer->start = answer->next = psn;
        roce_owner_schedule(qp);
        return;
    }
    roce_owner_count(qp, ROCE_EVENT_DROPPED);
}

/* Gives up the answers from `psn` on, since the connection ends there. */
static void abandon(struct roce_qp *qp, uint64_t psn, enum roce_verdict verdict)
{
    struct roce_responder *rs = &qp->responder;

    for (unsigned i = 0; i < ROCE_MAX_READS; i++)
        rs->answers[i].next = rs->answers[i].end;
    rs->unanswered = 0;
    roce_responder_refuse(qp, psn, verdict);
}

/* Sends at most `budget` responses of one answer. Returns how many went. */
static uint32_t send_answer(struct roce_qp *qp, struct roce_answer *answer, uint32_t budget)
{
    bool reads = answer->operation == ROCE_READ;
    uint32_t count = MIN(answer->end - answer->next, MIN(budget, roce_segment_most(qp)));
    uint32_t offset = (answer->next - answer->psn) * qp->mtu;
    struct roce_packet segment = {
        .operation =
            roce_is_atomic(answer->operation) ? ROCE_ATOMIC_ACKNOWLEDGE : ROCE_READ_RESPONSE,
        .flags = (answer->next == answer->start ? ROCE_FIRST : 0) |
                 (answer->next + count == answer->end ? ROCE_LAST : 0),
        .syndrome = ROCE_ACK,
        .psn = answer->next,
        .msn = answer->msn,
        .length = MIN(answer->length - offset, count * qp->mtu),
        .operand = answer->value,
    };

    if (!roce_reserve(qp, &segment))
        return 0;
    if (reads) {
        const struct roce_packet request = {
            .operation = ROCE_READ,
            .psn = answer->psn & ROCE_PSN_MASK,
            .rkey = answer->rkey,
            .address = answer->value,
            .dma_length = answer->length,
        };
        enum roce_verdict verdict =
            roce_owner_read(qp, &request, offset, segment.payload, segment.length);

        if (unlikely(verdict != ROCE_ACCEPTED)) {
            abandon(qp, answer->next, verdict);
            return 0;
        }
    }
    roce_transmit(qp, &segment);
    answer->next += count;
    qp->responder.unanswered -= answer->next == answer->end;
    return count;
}

static void send_answers(struct roce_qp *qp)
{
    struct roce_responder *rs = &qp->responder;
    uint32_t budget = roce_path_budget(qp);

    if (!budget)
        return;

    for (unsigned i = 0; i < ROCE_MAX_READS && rs->unanswered; i++) {
        struct roce_answer *answer = nth_oldest(rs, i);

        while (answer->next < answer->end) {
            uint32_t sent = budget ? send_answer(qp, answer, budget) : 0;

            if (!budget)
                roce_owner_schedule(qp);
            if (!sent || !rs->running)
                return;
            budget -= sent;
        }
    }
}

static struct roce_packet reply_of(const struct roce_responder *rs, uint8_t syndrome, uint64_t psn)
{
    return (struct roce_packet){
        .operation = ROCE_ACKNOWLEDGE,
        .flags = ROCE_ONLY,
        .syndrome = syndrome,
        .psn = psn,
        .msn = rs->msn,
    };
}

/*
 * A plain ACK never names a read or an atomic. If that one's answer was lost, rxe would take the
 * ACK for it, and complete the request with no data.
 */
static uint64_t last_psn_to_acknowledge(struct roce_responder *rs)
{
    uint64_t end = rs->expected;

    for (unsigned i = ROCE_MAX_READS; i-- && nth_oldest(rs, i)->end == end;)
        end = nth_oldest(rs, i)->psn;
    return end - 1;
}

void roce_responder_turn(struct roce_qp *qp)
{
    static const uint8_t naks[] = {
        [ROCE_REFUSED_INVALID] = ROCE_NAK_INVALID_REQUEST,
        [ROCE_REFUSED_ACCESS] = ROCE_NAK_ACCESS,
        [ROCE_REFUSED_OPERATION] = ROCE_NAK_OPERATION,
    };
    struct roce_responder *rs = &qp->responder;

    if (rs->running && rs->unanswered)
        send_answers(qp);
    if (!rs->running || rs->unanswered)
        return;
    if (rs->refusal) {
        struct roce_packet nak = reply_of(rs, naks[rs->refusal], rs->refused_psn);

        if (!roce_reserve(qp, &nak))
            return;
        /* In this order, so that a peer that has its error finds ours there already. */
        rs->running = false;
        roce_owner_refused(qp);
        roce_owner_transmit(qp, &nak);
    } else if (rs->reply) {
        struct roce_packet reply = reply_of(
            rs, rs->reply, rs->reply == ROCE_ACK ? last_psn_to_acknowledge(rs) : rs->expected);

        if (roce_send(qp, &reply))
            rs->reply = 0;
    }
}
