/* Cuts work requests into packets, as far as the window, the read depth and fences allow. */
#include "engine/transport/turn.h"

static uint32_t psn_count(const struct roce_qp *qp, const struct roce_request *request)
{
    return request->operation == ROCE_LOCAL ? 0 : roce_packet_count(request->length, qp->mtu);
}

void roce_requester_stop(struct roce_qp *qp)
{
    if (qp->requester.running)
        roce_path_leave(qp, 0);
    qp->requester.running = false;
}

void roce_requester_fail(struct roce_qp *qp, enum roce_status status)
{
    if (!qp->requester.running)
        return;
    roce_requester_stop(qp);
    roce_owner_complete(qp, status);
}

void roce_requester_retire(struct roce_qp *qp, const struct roce_request *request)
{
    struct roce_requester *rq = &qp->requester;

    rq->oldest_psn += psn_count(qp, request);
    if (rq->index)
        rq->index--;
    else
        rq->index_psn = rq->oldest_psn;
    roce_owner_complete(qp, ROCE_SUCCESS);
}

void roce_requester_skip(struct roce_qp *qp, uint64_t psn)
{
    struct roce_requester *rq = &qp->requester;
    const struct roce_request *request;

    if (psn <= rq->next)
        return;
    while (rq->index_psn < psn && (request = roce_owner_request(qp, rq->index)) &&
           rq->index_psn + psn_count(qp, request) <= psn) {
        rq->index_psn += psn_count(qp, request);
        rq->index++;
    }
    roce_path_leave(qp, rq->share + (psn - rq->next));
    rq->next = psn;
}

static unsigned read_depth(const struct roce_qp *qp)
{
    return MIN(MAX(qp->limits.reads_out, 1), ROCE_MAX_READS);
}

static bool reads_or_writes(const struct roce_request *request)
{
    return request->operation == ROCE_READ || request->operation == ROCE_WRITE;
}

/*
 * rxe refuses a retried read if its latest read or write was empty and this one is not, or the
 * reverse. So the request that would make such a change waits as if it were fenced.
 */
static bool waits_for_fetches(const struct roce_requester *rq, const struct roce_request *request)
{
    return request->flags & ROCE_FENCE ||
           (reads_or_writes(request) && rq->empty_access != !request->length);
}

static bool may_send(const struct roce_qp *qp, const struct roce_request *request)
{
    const struct roce_requester *rq = &qp->requester;

    if (rq->next < rq->unsent)
        return true;
    if (roce_fetches(request->operation) && rq->fetch_count >= read_depth(qp))
        return false;
    if (!rq->index)
        return true;
    /* A local request may end a key that a retry of an earlier one would need. */
    if (request->operation == ROCE_LOCAL || (rq->fetch_count && waits_for_fetches(rq, request)))
        return false;
    /* Beyond half the PSN space the peer could not tell a retry from a new packet. */
    return rq->index_psn + psn_count(qp, request) - rq->unacked <= ROCE_PSN_HALF;
}

/* The request at the cursor, if it may be sent now. */
static const struct roce_request *next_request(struct roce_qp *qp)
{
    const struct roce_request *request =
        qp->requester.running ? roce_owner_request(qp, qp->requester.index) : NULL;

    return request && may_send(qp, request) ? request : NULL;
}

/*
 * The fetch at the cursor: the one sent before, or a new one of at most `left` responses.
 *
 * Nothing acknowledges responses, so a responder cannot adapt to loss. The window does it here, by
 * asking for a long read in pieces.
 */
static struct roce_fetch fetch_at_cursor(struct roce_qp *qp, uint32_t left)
{
    struct roce_requester *rq = &qp->requester;

    for (unsigned i = 0; rq->next < rq->unsent && i < rq->fetch_count; i++) {
        if (roce_nth_fetch(rq, i)->end > rq->next)
            return *roce_nth_fetch(rq, i);
    }
    if (qp->path) {
        uint32_t window = qp->path->window;

        left = MIN(left, MAX(window / read_depth(qp), MIN(window / 2, ROCE_TURN_PACKETS)));
    }
    return (struct roce_fetch){rq->next, rq->next + left};
}

/*
 * No responder checks an empty read's key. But rxe records it as 0, where others keep it, and
 * ignores a retry whose key is not the recorded one. So retries carry each in turn.
 */
static uint32_t key_of_fetch(struct roce_requester *rq, const struct roce_request *request)
{
    if (request->operation != ROCE_READ || request->length || rq->next >= rq->unsent)
        return request->rkey;
    rq->keyless = !rq->keyless;
    return rq->keyless ? 0 : request->rkey;
}

/* One packet asks for all that a fetch still misses. Returns its PSNs, or 0 with no room. */
static uint32_t send_fetch(struct roce_qp *qp, const struct roce_request *request, uint32_t left)
{
    struct roce_requester *rq = &qp->requester;
    const struct roce_fetch fetch = fetch_at_cursor(qp, left);
    uint32_t start = (fetch.psn - rq->index_psn) * qp->mtu;
    uint32_t length = MIN((fetch.end - fetch.psn) * qp->mtu, request->length - start);
    uint32_t received = (rq->next - fetch.psn) * qp->mtu;
    struct roce_packet packet = {
        .operation = request->operation,
        .flags = ROCE_ONLY | ROCE_ACK_REQUEST,
        .psn = rq->next,
        .rkey = key_of_fetch(rq, request),
        .address = request->address + start + received,
        .dma_length = request->operation < ROCE_ATOMIC_WRITE ? length - received : request->compare,
        .operand = request->operand,
        .compare = request->compare,
    };

    if (!roce_send(qp, &packet))
        return 0;
    if (received)
        rq->retry_psn = rq->next;
    if (rq->next >= rq->unsent)
        *roce_nth_fetch(rq, rq->fetch_count++) = fetch;
    return fetch.end - rq->next;
}

static uint8_t last_flags(const struct roce_request *request)
{
    uint8_t flags = request->flags & (ROCE_IMMEDIATE | ROCE_INVALIDATE);
    bool uses_receive = request->operation == ROCE_SEND || flags;

    return ROCE_LAST | flags | (uses_receive ? request->flags & ROCE_SOLICITED : 0);
}

/* Completions keep their order, so the error waits for the requests before it. Returns 0. */
static uint32_t fail_in_turn(struct roce_qp *qp)
{
    if (!qp->requester.index)
        roce_requester_fail(qp, ROCE_LOCAL_ERROR);
    return 0;
}

/* Sends `count` packets of a send or write, and returns that; or none. */
static uint32_t send_payload(struct roce_qp *qp, const struct roce_request *request, uint32_t count,
                             bool ends_turn)
{
    struct roce_requester *rq = &qp->requester;
    uint32_t offset = (rq->next - rq->index_psn) * qp->mtu;
    uint32_t length = MIN(request->length - offset, count * qp->mtu);
    struct roce_packet segment = {
        .operation = request->operation,
        .flags = (offset ? 0 : ROCE_FIRST) |
                 (offset + length == request->length ? last_flags(request) : 0) |
                 (qp->service == ROCE_RC ? ROCE_ACK_REQUEST : 0),
        .psn = rq->next,
        .immediate = request->immediate,
        .rkey = request->rkey,
        .dma_length = request->length,
        .length = length,
        .address = request->address,
    };

    /* On the wire an ACK is dear. */
    if (qp->path && !(segment.flags & ROCE_LAST) &&
        !(ends_turn && roce_path_wants_ack(qp, rq->next + count)))
        segment.flags &= ~ROCE_ACK_REQUEST;
    else if (qp->path)
        rq->asked = rq->next + count;
    if (!roce_reserve(qp, &segment))
        return 0;
    if (unlikely(!roce_owner_gather(qp, rq->index, offset, segment.payload, length)))
        return fail_in_turn(qp);
    roce_transmit(qp, &segment);
    return count;
}

/* Moves the cursor over `psns` of `request`, which have just been sent. */
static void advance(struct roce_qp *qp, const struct roce_request *request, uint32_t psns)
{
    struct roce_requester *rq = &qp->requester;
    bool fetches = roce_fetches(request->operation);

    /* The answer to a repeated packet could be the answer to either copy, so it is not timed. */
    if (qp->path && !rq->timed_at && rq->next >= rq->unsent) {
        rq->timed_at = roce_owner_now(qp);
        rq->timed_psn = fetches ? rq->next : rq->next + psns - 1;
    }
    if (rq->next >= rq->unsent && reads_or_writes(request))
        rq->empty_access = !request->length;
    rq->next += psns;
    rq->unsent = MAX(rq->unsent, rq->next);
    bool whole = rq->next == rq->index_psn + psn_count(qp, request);
    if (whole) {
        rq->index++;
        rq->index_psn = rq->next;
    }
    if (qp->service == ROCE_RC)
        return;
    rq->unacked = rq->next;
    if (whole)
        roce_requester_retire(qp, request);
}

/* Spends up to `budget` on one request. Returns what it spent, or 0 if the request must wait. */
static unsigned serve(struct roce_qp *qp, const struct roce_request *request, unsigned budget)
{
    struct roce_requester *rq = &qp->requester;
    uint32_t left = rq->index_psn + psn_count(qp, request) - rq->next;
    uint32_t psns;

    if (unlikely(request->operation == ROCE_LOCAL)) {
        if (!roce_owner_run_local(qp))
            return fail_in_turn(qp);
        roce_requester_retire(qp, request);
        return 1;
    }
    if (!roce_fetches(request->operation))
        psns = send_payload(qp, request, MIN(MIN(left, budget), roce_segment_most(qp)),
                            budget <= roce_segment_most(qp));
    else if (roce_owner_gather(qp, rq->index, 0, NULL, 0))
        psns = send_fetch(qp, request, left);
    else
        return fail_in_turn(qp);
    if (psns)
        advance(qp, request, psns);
    return MIN(psns, budget);
}

/* Returns whether the budget ran out with more to send. `request` is the one at the cursor. */
static bool spend(struct roce_qp *qp, const struct roce_request *request, unsigned budget)
{
    while (budget) {
        unsigned spent = serve(qp, request, budget);

        if (!spent || !(request = next_request(qp)))
            return false;
        budget -= spent;
    }
    return true;
}

static void send_reliably(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;
    bool flows = rq->pace == ROCE_FLOWING || (rq->pace == ROCE_PROBING && rq->next == rq->unacked);
    const struct roce_request *request = flows ? next_request(qp) : NULL;

    if (!request) {
        roce_path_leave(qp, rq->share);
        return;
    }
    /* A probe is outside the window, so that a dead queue pair holds up no other. */
    bool probing = rq->pace == ROCE_PROBING;
    unsigned budget = probing ? 1 : roce_path_admit(qp);
    if (!budget)
        return;

    uint64_t before = rq->next;
    bool more = spend(qp, request, budget);
    if (!rq->running)
        return;
    roce_path_leave(qp, probing ? 0 : rq->share + (rq->next - before));
    if (rq->next > before)
        roce_retry_start_timers(qp);
    if (more && !probing)
        roce_owner_schedule(qp);
}

void roce_requester_turn(struct roce_qp *qp)
{
    struct roce_requester *rq = &qp->requester;
    const struct roce_request *request;

    if (!rq->running)
        return;
    if (qp->service == ROCE_RC)
        send_reliably(qp);
    else if ((request = next_request(qp)) && spend(qp, request, roce_turn_budget(qp)))
        roce_owner_schedule(qp);
}
