/* Plays the RDMA engine: checks each byte, the order of execution, and each completion. */
#include <string.h>

#include "engine/transport/turn.h"
#include "world.h"

enum {
    CARRIED_FLAGS = ROCE_IMMEDIATE | ROCE_INVALIDATE,
};

static struct end *end_of(struct roce_qp *qp)
{
    struct end *end = container_of(qp, struct end, qp);

    require(!end->stopped);
    return end;
}

static void stop(struct end *end)
{
    roce_qp_stop(&end->qp);
    end->stopped = true;
}

static void note_progress(struct end *end)
{
    MIN(end, end->peer)->mishaps = 0;
}

static bool describe(struct roce_qp *qp, uint32_t index, struct roce_request *request)
{
    const struct end *end = end_of(qp);

    if (end->completed + index >= end->posted)
        return false;
    *request = end->jobs[end->completed + index].request;
    return true;
}

static void copy_out(uint64_t address, const struct iovec *pieces, unsigned count)
{
    for (unsigned i = 0; i < count; address += pieces[i++].iov_len)
        memcpy(pieces[i].iov_base, contents + address, pieces[i].iov_len);
}

/* Bytes must come in order, once each, and be those of `expected`. */
static void place(struct job *job, const uint8_t *expected, uint32_t offset,
                  const struct iovec *pieces, unsigned count)
{
    require(offset == job->placed);
    for (unsigned i = 0; i < count; job->placed += pieces[i++].iov_len) {
        require(job->placed + pieces[i].iov_len <= job->request.length);
        require(memcmp(pieces[i].iov_base, expected + job->placed, pieces[i].iov_len) == 0);
    }
}

static bool gather(struct roce_qp *qp, uint32_t index, uint32_t offset, const struct iovec *pieces,
                   unsigned count)
{
    struct end *end = end_of(qp);
    const struct job *job = &end->jobs[end->completed + index];

    require(end->completed + index < end->posted);
    copy_out(job->request.address + offset, pieces, count);
    return job->doom != DOOM_LOCAL || job->request.operation == ROCE_READ;
}

static bool scatter(struct roce_qp *qp, uint32_t offset, const struct iovec *pieces, unsigned count)
{
    struct end *end = end_of(qp);
    struct job *job = &end->jobs[end->completed];
    bool is_read = job->request.operation == ROCE_READ;

    require(roce_fetches(job->request.operation));
    place(job, is_read ? contents + job->request.address : (uint8_t *)&job->original, offset,
          pieces, count);
    note_progress(end);
    return job->doom != DOOM_LOCAL;
}

static bool run_local(struct roce_qp *qp)
{
    struct end *end = end_of(qp);
    const struct job *job = &end->jobs[end->completed];

    require(job->request.operation == ROCE_LOCAL);
    if (job->doom)
        return false;
    if (qp->service == ROCE_RC)
        require(end->executed++ == end->completed);
    return true;
}

static void complete(struct roce_qp *qp, enum roce_status status)
{
    struct end *end = end_of(qp);
    struct job *job = &end->jobs[end->completed];

    require(end->completed < end->posted);
    job->completed_at = world.now;
    if (status != ROCE_SUCCESS) {
        end->status = status;
        stop(end);
        return;
    }
    end->completed++;
    if (qp->service == ROCE_RC && !world.network.cut)
        require(end->completed <= end->executed && job->placed == job->request.length);
}

/* The job of `sender` that starts with this packet. On RC it must be the next. */
static struct job *arriving(struct end *sender, const struct roce_packet *head)
{
    struct job *job = &sender->jobs[sender->executed];

    if (sender->qp.service == ROCE_UC) {
        for (job = sender->jobs; job < sender->jobs + sender->planned - 1; job++) {
            if (job->psn == head->psn && job->request.operation != ROCE_LOCAL)
                break;
        }
    }
    require(job < sender->jobs + sender->planned);
    require(head->psn == ((job->psn + job->asked / sender->qp.mtu) & ROCE_PSN_MASK));
    require(head->operation == job->request.operation);
    if (head->operation != ROCE_SEND) {
        bool needs_key = head->operation != ROCE_READ || job->request.length;

        require(head->address == job->request.address + job->asked);
        require(head->rkey == job->request.rkey || (!needs_key && !head->rkey));
    }
    if (head->operation == ROCE_WRITE)
        require(head->dma_length == job->request.length);

    unsigned open_reads = 0;
    for (const struct job *earlier = &sender->jobs[sender->completed]; earlier < job; earlier++) {
        open_reads += roce_fetches(earlier->request.operation);
        /* rxe could not answer a retry of the earlier read. */
        if (earlier->request.operation == ROCE_READ && !world.network.cut &&
            (head->operation == ROCE_READ || head->operation == ROCE_WRITE))
            require(!earlier->request.length == !job->request.length);
    }
    if (job->request.flags & ROCE_FENCE)
        require(open_reads == 0);
    if (roce_fetches(head->operation) && !world.network.cut)
        require(open_reads < sender->qp.limits.reads_out);
    return job;
}

static enum roce_verdict verdict_on(const struct job *job)
{
    static const enum roce_verdict verdicts[] = {
        [DOOM_INVALID] = ROCE_REFUSED_INVALID,
        [DOOM_ACCESS] = ROCE_REFUSED_ACCESS,
        [DOOM_OPERATION] = ROCE_REFUSED_OPERATION,
        [DOOM_LOCAL] = ROCE_ACCEPTED,
    };

    return verdicts[job->doom];
}

static void check_tail(const struct job *job, const struct roce_packet *tail)
{
    uint8_t flags = job->request.flags;
    bool uses_receive = job->request.operation == ROCE_SEND || flags & ROCE_IMMEDIATE;

    require(job->placed == job->request.length);
    require((tail->flags & CARRIED_FLAGS) == (flags & CARRIED_FLAGS));
    require(tail->immediate == (flags & CARRIED_FLAGS ? job->request.immediate : 0));
    require((tail->flags & ROCE_SOLICITED) == (uses_receive ? flags & ROCE_SOLICITED : 0));
}

static enum roce_verdict deliver(struct roce_qp *qp, const struct roce_delivery *delivery)
{
    struct end *sender = end_of(qp)->peer;
    struct job *job = arriving(sender, delivery->head);
    bool needs_receive = job->request.operation == ROCE_SEND ||
                         (delivery->tail && delivery->tail->flags & ROCE_IMMEDIATE);

    if (needs_receive && !job->receive_at)
        job->receive_at = world.now + job->receive_delay;
    if (needs_receive && world.now < job->receive_at)
        return ROCE_NOT_READY;
    if (verdict_on(job) != ROCE_ACCEPTED)
        return verdict_on(job);

    /* UC cannot tell a duplicate from a new message. */
    if (qp->service == ROCE_UC && !delivery->offset)
        job->placed = 0;
    place(job, contents + job->request.address, delivery->offset, delivery->pieces,
          delivery->piece_count);
    require(job->placed == delivery->offset + delivery->length);
    note_progress(sender);
    if (delivery->tail) {
        check_tail(job, delivery->tail);
        job->completions_before = sender->peer->completed;
        sender->executed++;
    }
    return ROCE_ACCEPTED;
}

static enum roce_verdict accept_fetch(struct end *sender, const struct roce_packet *request)
{
    struct job *job = arriving(sender, request);

    if (verdict_on(job) != ROCE_ACCEPTED)
        return verdict_on(job);
    job->asked += request->operation == ROCE_READ ? request->dma_length : sizeof(uint64_t);
    require(job->asked <= job->request.length);
    sender->executed += job->asked == job->request.length;
    return ROCE_ACCEPTED;
}

static enum roce_verdict serve_read(struct roce_qp *qp, const struct roce_packet *request,
                                    uint32_t offset, const struct iovec *pieces, unsigned count)
{
    struct end *end = end_of(qp);

    if (!count)
        return accept_fetch(end->peer, request);
    if (end->late_verdict != ROCE_ACCEPTED)
        return end->late_verdict;
    require(offset + (count - 1) * qp->mtu + pieces[count - 1].iov_len <= request->dma_length);
    copy_out(request->address + offset, pieces, count);
    return ROCE_ACCEPTED;
}

static enum roce_verdict serve_atomic(struct roce_qp *qp, const struct roce_packet *request,
                                      uint64_t *original)
{
    struct end *sender = end_of(qp)->peer;
    enum roce_verdict verdict = accept_fetch(sender, request);

    if (verdict != ROCE_ACCEPTED)
        return verdict;
    *original = sender->word;
    if (request->operation == ROCE_FETCH_ADD)
        sender->word += request->operand;
    else if (sender->word == request->compare)
        sender->word = request->operand;
    return ROCE_ACCEPTED;
}

static void violated(struct roce_qp *qp, enum roce_violation violation,
                     const struct roce_packet *packet UNUSED)
{
    end_of(qp)->violation = violation;
}

static void refused(struct roce_qp *qp)
{
    if (qp->service == ROCE_RC)
        stop(end_of(qp));
}

static void transmit(struct roce_qp *qp, struct roce_burst *burst)
{
    uint8_t *bytes = burst->bytes;

    world.bursts++;
    for (unsigned i = 0; i < burst->count; bytes += burst->sizes[i++])
        network_send(container_of(qp, struct end, qp), bytes, burst->sizes[i]);
}

static void set_timer(struct roce_qp *qp, uint64_t deadline)
{
    end_of(qp)->timer = deadline;
}

static void count(struct roce_qp *qp, enum roce_event event)
{
    container_of(qp, struct end, qp)->events[event]++;
}

const struct roce_operations owner_operations = {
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
    .count = count,
};
