/* Stands in for the RDMA engine, and checks every call that the transport makes on it. */
#include <stdlib.h>
#include <string.h>

#include "world.h"

enum {
    CALM_AFTER_RETRIES = 5
};

static struct end *end_of(struct roce_qp *qp)
{
    struct end *end = container_of(qp, struct end, qp);

    world_require(end->world, !end->stopped, "a stopped queue pair is still at work");
    return end;
}

static bool fetches(const struct work *work)
{
    return work->request.operation >= ROCE_READ && work->request.operation <= ROCE_FETCH_ADD;
}

const uint8_t *program_memory(void)
{
    static uint8_t memory[WORLD_MEMORY];
    static bool filled;

    if (!filled)
        rng_fill(&(struct rng){1}, memory, sizeof(memory));
    filled = true;
    return memory;
}

struct work *program_plan(struct end *end, enum roce_operation operation, uint32_t length)
{
    struct rng *rng = &end->world->rng;

    if (!end->planned || is_power_of_two(end->planned))
        end->works = reallocarray(end->works, 2 * end->planned + 1, sizeof(*end->works));
    world_require(end->world, end->works, "no memory");

    struct work *work = &end->works[end->planned++];
    *work =
        (struct work){.request = {.operation = operation, .length = length}, .psn = end->next_psn};
    work->source = rng_below(rng, WORLD_MEMORY - length);
    work->request.address = rng_below(rng, WORLD_MEMORY - length) & ~7ULL;
    work->request.rkey = rng_next(rng);
    work->request.immediate = rng_next(rng);
    work->request.operand = rng_below(rng, 3);
    work->request.compare = operation == ROCE_COMPARE_SWAP ? rng_below(rng, 3) : 0;
    if (operation != ROCE_LOCAL)
        end->next_psn = (end->next_psn + roce_packet_count(length, end->qp.mtu)) & ROCE_PSN_MASK;
    return work;
}

void program_post(struct end *end, uint32_t count)
{
    end->posted = MIN(end->posted + count, end->planned);
    roce_qp_schedule(&end->qp);
}

static void fill(const struct iovec *pieces, unsigned count, const uint8_t *bytes)
{
    for (unsigned i = 0; i < count; bytes += pieces[i++].iov_len)
        memcpy(pieces[i].iov_base, bytes, pieces[i].iov_len);
}

/* Returns how many bytes the pieces hold, once it has checked them against `expected`. */
static uint32_t verify(struct end *end, const struct iovec *pieces, unsigned count,
                       const void *expected, uint32_t most)
{
    uint32_t length = 0;

    for (unsigned i = 0; i < count; length += pieces[i++].iov_len) {
        world_require(end->world, pieces[i].iov_len <= most - length, "too many bytes were placed");
        world_require(
            end->world,
            !memcmp(pieces[i].iov_base, (const uint8_t *)expected + length, pieces[i].iov_len),
            "wrong bytes were placed");
    }
    return length;
}

static bool describe(struct roce_qp *qp, uint32_t index, struct roce_request *request)
{
    struct end *end = end_of(qp);

    if (end->completed + index >= end->posted)
        return false;
    *request = end->works[end->completed + index].request;
    return true;
}

static bool gather(struct roce_qp *qp, uint32_t index, uint32_t offset, const struct iovec *pieces,
                   unsigned count)
{
    struct end *end = end_of(qp);
    const struct work *work = &end->works[end->completed + index];
    unsigned reads = 0;

    for (const struct work *earlier = work - index; earlier < work; earlier++) {
        world_require(end->world, earlier->request.operation != ROCE_LOCAL,
                      "a local request was passed");
        reads += fetches(earlier);
    }
    world_require(end->world, !(work->request.flags & ROCE_FENCE) || !reads, "a fence was passed");
    world_require(end->world, !fetches(work) || reads < qp->limits.reads_out,
                  "too many reads are out");
    fill(pieces, count, program_memory() + work->source + offset);
    return !work->bad_local;
}

static bool scatter(struct roce_qp *qp, uint32_t offset, const struct iovec *pieces, unsigned count)
{
    struct end *end = end_of(qp);
    struct work *work = &end->works[end->completed];
    const void *expected = &work->original;

    world_require(end->world, fetches(work) && offset == work->fetched,
                  "a result came out of order");
    if (work->request.operation == ROCE_READ)
        expected = program_memory() + work->request.address + offset;
    work->fetched += verify(end, pieces, count, expected, work->request.length - offset);
    return true;
}

static bool run_local(struct roce_qp *qp)
{
    struct end *end = end_of(qp);
    struct work *work = &end->works[end->completed];

    world_require(end->world, work->request.operation == ROCE_LOCAL && !work->executed,
                  "a local request ran twice or out of turn");
    work->executed = !work->bad_local;
    return work->executed;
}

static void stop(struct end *end)
{
    roce_qp_stop(&end->qp);
    end->stopped = true;
}

static void complete(struct roce_qp *qp, enum roce_status status)
{
    struct end *end = end_of(qp);

    world_require(end->world, end->completed < end->posted, "a completion has no request");
    end->status = status;
    if (status != ROCE_SUCCESS) {
        stop(end);
        return;
    }
    const struct work *work = &end->works[end->completed++];
    world_require(end->world, work->executed || qp->service == ROCE_UC || end->world->scripted,
                  "a request completed that was never carried out");
    world_require(end->world, !fetches(work) || work->fetched == work->request.length,
                  "a read or atomic completed without its data");
}

/* The peer's request that `packet` starts, which on RC must be the next one. */
static struct work *match(struct end *end, const struct roce_packet *packet)
{
    struct end *peer = end->peer;

    if (end->qp.service == ROCE_UC)
        end->executed = 0;
    while (end->executed < peer->planned &&
           (peer->works[end->executed].request.operation == ROCE_LOCAL ||
            (end->qp.service == ROCE_UC && peer->works[end->executed].psn != packet->psn)))
        end->executed++;
    world_require(end->world, end->executed < peer->planned, "a request came that nobody made");

    struct work *work = &peer->works[end->executed];
    const struct roce_request *request = &work->request;
    world_require(end->world, packet->psn == work->psn && packet->operation == request->operation,
                  "a request was carried out twice or out of order");
    world_require(end->world,
                  request->operation == ROCE_SEND ||
                      (packet->address == request->address && packet->rkey == request->rkey),
                  "a request has the wrong address or key");
    return work;
}

static void finish(struct end *end, struct work *work)
{
    work->executed = true;
    end->executed++;
    end->messages++;
    end->placed = 0;
}

static enum roce_verdict deliver(struct roce_qp *qp, const struct roce_delivery *delivery)
{
    const uint8_t carried = ROCE_IMMEDIATE | ROCE_INVALIDATE | ROCE_SOLICITED;
    struct end *end = end_of(qp);
    struct work *work = match(end, delivery->head);
    const struct roce_request *request = &work->request;
    const struct roce_packet *tail = delivery->tail;
    bool uses_receive = request->operation == ROCE_SEND || (tail && tail->flags & ROCE_IMMEDIATE);

    if (qp->service == ROCE_UC && !delivery->offset)
        end->placed = 0;
    world_require(end->world, delivery->offset == end->placed, "bytes were placed out of order");
    if (uses_receive && !end->receives)
        return ROCE_NOT_READY;
    if (work->bad_remote)
        return ROCE_REFUSED_ACCESS;
    end->placed +=
        verify(end, delivery->pieces, delivery->piece_count,
               program_memory() + work->source + end->placed, request->length - end->placed);
    world_require(end->world, end->placed == delivery->offset + delivery->length,
                  "a length is wrong");
    if (!tail)
        return ROCE_ACCEPTED;

    world_require(end->world, end->placed == request->length, "a message ended early");
    world_require(end->world,
                  (tail->flags & carried) == (request->flags & carried) &&
                      (!(tail->flags & (ROCE_IMMEDIATE | ROCE_INVALIDATE)) ||
                       tail->immediate == request->immediate),
                  "a message has the wrong flags or immediate");
    end->receives -= uses_receive;
    finish(end, work);
    return ROCE_ACCEPTED;
}

static enum roce_verdict serve_read(struct roce_qp *qp, const struct roce_packet *request,
                                    uint32_t offset, const struct iovec *pieces, unsigned count)
{
    struct end *end = end_of(qp);

    if (count) {
        fill(pieces, count, program_memory() + request->address + offset);
        return ROCE_ACCEPTED;
    }
    struct work *work = match(end, request);
    world_require(end->world, request->dma_length == work->request.length,
                  "a read has the wrong length");
    if (work->bad_remote)
        return ROCE_REFUSED_ACCESS;
    finish(end, work);
    return ROCE_ACCEPTED;
}

static enum roce_verdict serve_atomic(struct roce_qp *qp, const struct roce_packet *request,
                                      uint64_t *original)
{
    struct end *end = end_of(qp);
    struct work *work = match(end, request);

    world_require(end->world,
                  request->operand == work->request.operand &&
                      request->compare == work->request.compare,
                  "an atomic has the wrong operands");
    if (work->bad_remote)
        return ROCE_REFUSED_ACCESS;
    *original = work->original = end->counter;
    if (request->operation == ROCE_FETCH_ADD)
        end->counter += request->operand;
    else if (end->counter == request->compare)
        end->counter = request->operand;
    finish(end, work);
    return ROCE_ACCEPTED;
}

static void violated(struct roce_qp *qp, enum roce_violation violation,
                     const struct roce_packet *packet)
{
    struct end *end = end_of(qp);

    world_require(end->world, end->world->scripted, "opcode %#x broke rule %d", packet->opcode,
                  violation);
    end->violation = violation;
}

static void refused(struct roce_qp *qp)
{
    if (qp->service == ROCE_RC)
        stop(end_of(qp));
}

static void set_timer(struct roce_qp *qp, uint64_t deadline)
{
    end_of(qp)->timer = deadline;
}

static void count(struct roce_qp *qp, enum roce_event event)
{
    struct end *end = container_of(qp, struct end, qp);

    end->events[event]++;
    /* Bad luck may not last for ever, or giving up would be right and progress could not be judged.
     */
    if (event == ROCE_EVENT_TIMEOUT && qp->requester.retries >= CALM_AFTER_RETRIES)
        end->world->calm_until = end->world->now + 200 * NS_PER_MS;
}

const struct roce_operations program_operations = {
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
    .transmit = network_transmit,
    .set_timer = set_timer,
    .count = count,
};
