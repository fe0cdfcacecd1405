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

const struct roce_request *roce_owner_request(struct roce_qp *roce, uint32_t index)
{
    const struct end *end = end_of(roce);

    if (end->completed + index >= end->posted)
        return NULL;
    return &end->jobs[end->completed + index].request;
}

/* Bytes must come in order, once each, and be those of `expected`. */
static void place(struct job *job, const uint8_t *expected, uint32_t offset, const void *bytes,
                  uint32_t length)
{
    require(offset == job->placed && offset + length <= job->request.length);
    require(memcmp(bytes, expected + offset, length) == 0);
    job->placed += length;
}

bool roce_owner_gather(struct roce_qp *roce, uint32_t index, uint32_t offset, void *bytes,
                       uint32_t length)
{
    struct end *end = end_of(roce);
    const struct job *job = &end->jobs[end->completed + index];

    require(end->completed + index < end->posted);
    require(offset + length <= job->request.length);
    if (bytes)
        memcpy(bytes, contents + job->request.address + offset, length);
    return job->doom != DOOM_LOCAL || job->request.operation == ROCE_READ;
}

bool roce_owner_scatter(struct roce_qp *roce, uint32_t offset, void *bytes, uint32_t length)
{
    struct end *end = end_of(roce);
    struct job *job = &end->jobs[end->completed];
    bool is_read = job->request.operation == ROCE_READ;

    require(roce_fetches(job->request.operation));
    place(job, is_read ? contents + job->request.address : (uint8_t *)&job->original, offset, bytes,
          length);
    note_progress(end);
    return job->doom != DOOM_LOCAL;
}

bool roce_owner_run_local(struct roce_qp *roce)
{
    struct end *end = end_of(roce);
    const struct job *job = &end->jobs[end->completed];

    require(job->request.operation == ROCE_LOCAL);
    if (job->doom)
        return false;
    if (roce->service == ROCE_RC)
        require(end->executed++ == end->completed);
    return true;
}

void roce_owner_complete(struct roce_qp *roce, enum roce_status status)
{
    struct end *end = end_of(roce);
    struct job *job = &end->jobs[end->completed];

    require(end->completed < end->posted);
    job->completed_at = world.now;
    if (status != ROCE_SUCCESS) {
        end->status = status;
        stop(end);
        return;
    }
    end->completed++;
    if (roce->service == ROCE_RC && !world.network.cut)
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
    require(!(flags & CARRIED_FLAGS) || tail->immediate == job->request.immediate);
    require((tail->flags & ROCE_SOLICITED) == (uses_receive ? flags & ROCE_SOLICITED : 0));
}

enum roce_verdict roce_owner_deliver(struct roce_qp *roce, const struct roce_packet *head,
                                     const struct roce_packet *segment, uint32_t offset)
{
    struct end *sender = end_of(roce)->peer;
    struct job *job = arriving(sender, head);
    bool needs_receive = job->request.operation == ROCE_SEND || segment->flags & ROCE_IMMEDIATE;

    if (needs_receive && !job->receive_at)
        job->receive_at = world.now + job->receive_delay;
    if (needs_receive && world.now < job->receive_at) {
        sender->peer->ready_at = job->receive_at;
        return ROCE_NOT_READY;
    }
    if (verdict_on(job) != ROCE_ACCEPTED)
        return verdict_on(job);

    /* UC cannot tell a duplicate from a new message. */
    if (roce->service == ROCE_UC && !offset)
        job->placed = 0;
    place(job, contents + job->request.address, offset, segment->payload, segment->length);
    note_progress(sender);
    if (segment->flags & ROCE_LAST) {
        check_tail(job, segment);
        sender->executed++;
    }
    return ROCE_ACCEPTED;
}

static enum roce_verdict accept_fetch(struct end *sender, const struct roce_packet *request)
{
    struct job *job = arriving(sender, request);

    if (verdict_on(job) != ROCE_ACCEPTED)
        return verdict_on(job);
    if (request->operation >= ROCE_ATOMIC_WRITE)
        require(request->dma_length == job->request.compare &&
                request->operand == job->request.operand);
    job->asked += request->operation == ROCE_READ ? request->dma_length : job->request.length;
    require(job->asked <= job->request.length);
    sender->executed += job->asked == job->request.length;
    return ROCE_ACCEPTED;
}

enum roce_verdict roce_owner_read(struct roce_qp *roce, const struct roce_packet *request,
                                  uint32_t offset, void *bytes, uint32_t length)
{
    struct end *end = end_of(roce);

    if (!bytes)
        return accept_fetch(end->peer, request);
    if (end->late_verdict != ROCE_ACCEPTED)
        return end->late_verdict;
    require(offset + length <= request->dma_length);
    memcpy(bytes, contents + request->address + offset, length);
    return ROCE_ACCEPTED;
}

enum roce_verdict roce_owner_atomic(struct roce_qp *roce, const struct roce_packet *request,
                                    uint64_t *original)
{
    struct end *sender = end_of(roce)->peer;
    enum roce_verdict verdict = accept_fetch(sender, request);

    if (verdict != ROCE_ACCEPTED)
        return verdict;
    *original = sender->word;
    if (request->operation == ROCE_FETCH_ADD)
        sender->word += request->operand;
    else if (request->operation == ROCE_ATOMIC_WRITE ||
             (request->operation == ROCE_COMPARE_SWAP && sender->word == request->compare))
        sender->word = request->operand;
    return ROCE_ACCEPTED;
}

void roce_owner_violated(struct roce_qp *roce, enum roce_violation violation,
                         const struct roce_packet *packet UNUSED)
{
    end_of(roce)->violation = violation;
}

void roce_owner_refused(struct roce_qp *roce)
{
    if (roce->service == ROCE_RC)
        stop(end_of(roce));
}

bool roce_owner_reserve(struct roce_qp *roce, struct roce_packet *segment)
{
    static uint8_t room[ROCE_SEGMENT_BYTES];
    struct end *end = end_of(roce);

    require(segment->length <= sizeof(room) && roce_opcode_of(segment) >= 0);
    segment->payload = room;
    if (end->on_ring ? ring_reserve(&end->ring, segment)
                     : !rng_chance(&world.rng, world.network.full))
        return true;
    if (end->on_ring)
        end->awaits_reader = true;
    else
        end->room_at = world.now + world.network.packet_time;
    world.refusals++;
    return false;
}

void roce_owner_transmit(struct roce_qp *roce, const struct roce_packet *segment)
{
    struct end *end = container_of(roce, struct end, qp);

    if (end->on_ring) {
        rings_send(end, segment);
        end->sent_until = end->ring.out.written;
    } else {
        network_send(end, *segment);
        end->sent_packets = true;
    }
}

void roce_owner_schedule(struct roce_qp *roce)
{
    world_schedule(container_of(roce, struct end, qp));
}

bool roce_owner_is_silent(struct roce_qp *roce, uint32_t epoch)
{
    struct end *end = end_of(roce);

    if (end->on_ring && rings_are_read(end))
        rings_signal(end, FRAME_INQUIRY, epoch);
    return !end->on_ring;
}

uint64_t roce_owner_now(struct roce_qp *roce UNUSED)
{
    return world.now;
}

/* Changes links by the rules of engine/rdma/connection.c. False if it must wait before it sends. */
static bool choose_link(struct end *end)
{
    if (end->on_ring == end->wants_ring)
        return true;
    if (end->on_ring && !rings_are_read(end)) {
        end->awaits_reader = true;
        return false;
    }
    if (!end->on_ring && end->sent_packets && !roce_qp_is_idle(&end->qp))
        return true;
    world.link_changes += end->sent_packets || end->sent_until;
    end->on_ring = end->wants_ring;
    end->sent_packets = false;
    roce_qp_set_path(&end->qp, end->on_ring ? NULL : end->path);
    return true;
}

void owner_turn(struct agenda_task *turn)
{
    struct end *end = container_of(turn, struct end, turn);

    if (!end->stopped && choose_link(end))
        roce_qp_turn(&end->qp);
}

void roce_owner_set_timer(struct roce_qp *roce, uint64_t deadline)
{
    end_of(roce)->timer = deadline;
}

void roce_owner_count(struct roce_qp *roce, enum roce_event event)
{
    container_of(roce, struct end, qp)->events[event]++;
}
