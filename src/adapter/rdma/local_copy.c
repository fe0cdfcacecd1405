/*
 * Two vectored copies serve a whole batch of small requests: one fills the bounce buffer from the
 * source, and one empties it into the sink. For large ones both sides only list their ranges, and a
 * relay moves the bytes. A step that cannot start is left for the next batch, where it comes first;
 * so only a first step is ever refused, and requests fail in their order.
 */
#include "rdma/local_copy.h"

#include "memory/relay.h"
#include "rdma/device.h"
#include "rdma/requester.h"

enum {
    STEPS_MAX = 64,
    RELAY_BYTES = 2 << 20,       /* in one batch, while other QPs wait */
    RELAY_FIRST_MIN = 2048,      /* a request of this size starts a relayed batch */
    RELAY_FOLLOWER_MIN = 512,    /* a smaller one may lie in its WQE, and ends the batch */
    BOUNCE_FOLLOWER_MAX = 32768, /* a larger one is worth a relayed batch of its own */
};

_Static_assert(RELAY_FOLLOWER_MIN >= (int)MANA_SQ_WQE_MAX_SIZE, "relayed data lies in a region");
_Static_assert(DMA_RANGES_MAX >= STEPS_MAX * MANA_SQ_MAX_SGES, "a batch's SGEs can be listed");

/* Some or all of one request's bytes. */
struct step {
    struct request *request;
    uint8_t *bytes;
    uint32_t offset, length;
    bool last;
    uint64_t mark; /* the batch's byte count once this step is in it */
};

struct transfer {
    struct qp *qp, *peer;
    bool pulls, relayed;
    unsigned count;
    struct local_outcome outcome;
    struct step steps[STEPS_MAX];
};

/* Whether a request may share a batch with the one before it. */
static bool may_follow(const struct transfer *transfer, const struct request *request)
{
    const struct message *before = &transfer->steps[transfer->count - 1].request->message;
    enum operation operation = request->message.operation;

    /* UC goes on after a refusal, and an invalidation changes what later requests may reach. */
    if (transfer->qp->type != QP_RC || before->invalidates)
        return false;
    if (transfer->relayed ? request->message.length < RELAY_FOLLOWER_MIN
                          : request->message.length > BOUNCE_FOLLOWER_MAX)
        return false;
    if (transfer->pulls)
        return operation == OPERATION_READ && !request->fenced;
    return operation == OPERATION_SEND || operation == OPERATION_WRITE;
}

static void plan(struct transfer *transfer, uint32_t offset)
{
    uint32_t room = transfer->relayed ? RELAY_BYTES : BOUNCE_BYTES, used = 0, receives = 0;

    for (transfer->count = 0; transfer->count < STEPS_MAX && used < room; offset = 0) {
        struct request *request = requester_get(transfer->qp, transfer->count);

        if (!request || (transfer->count && !may_follow(transfer, request)))
            return;
        const struct message *message = &request->message;
        uint32_t length = MIN(message->length - offset, room - used);

        /* Do not fetch data that the peer has nowhere to put. */
        receives += message->operation == OPERATION_SEND && !offset;
        if (receives > 1 && !receive_queue_may_hold(transfer->peer->receives, receives))
            return;
        transfer->steps[transfer->count++] = (struct step){
            .request = request,
            .bytes = transfer->qp->rdma->bounce + (transfer->relayed ? 0 : used),
            .offset = offset,
            .length = length,
            .last = offset + length == message->length,
        };
        used += (uint32_t)align_up(length, CACHE_LINE);
    }
}

static struct local_outcome queue_step(struct transfer *transfer, const struct step *step,
                                       bool at_requester, struct dma_batch *batch)
{
    struct local_outcome outcome = {0};

    if (at_requester)
        outcome.requester_failed = !requester_queue_copy(transfer->qp, step->request, step->offset,
                                                         step->bytes, step->length, batch);
    else if (transfer->pulls && !requester_check(transfer->qp, step->request))
        outcome.requester_failed = true;
    else
        outcome.verdict =
            responder_queue_copy(transfer->peer, &step->request->message, step->offset, step->bytes,
                                 step->length, step->last, batch);
    return outcome;
}

static bool is_requester(const struct transfer *transfer, enum dma_direction side)
{
    return transfer->pulls == (side == DMA_WRITE);
}

/* Adds one side of each step to `batch`, and cuts the steps short at the first that is refused. */
static void queue_side(struct transfer *transfer, struct dma_batch *batch)
{
    bool at_requester = is_requester(transfer, batch->direction);

    for (unsigned i = 0; i < transfer->count; i++) {
        struct local_outcome outcome =
            queue_step(transfer, &transfer->steps[i], at_requester, batch);

        transfer->steps[i].mark = batch->added;
        if (unlikely(outcome.requester_failed || outcome.verdict)) {
            transfer->count = i;
            if (!i)
                transfer->outcome = outcome;
        }
    }
}

/* Leaves the steps that lie wholly in the first `done` bytes. */
static void cut_at(struct transfer *transfer, uint64_t done)
{
    unsigned whole = 0;

    while (whole + 1 < transfer->count && transfer->steps[whole].mark <= done)
        whole++;
    transfer->count = whole;
}

/* Fails the step after those that are left, whose memory on one side could not be reached. */
static void blame(struct transfer *transfer, enum dma_direction side, int error)
{
    struct request *request = transfer->steps[transfer->count].request;

    transfer->outcome.requester_failed = is_requester(transfer, side);
    if (transfer->outcome.requester_failed)
        requester_note_dma_error(request, error);
    else
        transfer->outcome.verdict =
            responder_note_dma_error(transfer->peer, &request->message, error);
}

static void bounce_side(struct transfer *transfer, enum dma_direction side)
{
    struct dma_batch batch;

    dma_batch_start(&batch, side);
    queue_side(transfer, &batch);
    if (likely(!dma_batch_finish(&batch)))
        return;
    cut_at(transfer, batch.done);
    /* The sink has taken receives for the failed step and those after, so it cannot start again. */
    if (!transfer->count || side == DMA_WRITE)
        blame(transfer, side, batch.error);
}

/* Not inlined, so that small messages do not pay for its stack. */
static __attribute__((noinline)) void relay_steps(struct transfer *transfer)
{
    struct dma_relay relay;
    struct dma_batch batch;

    relay.asker = transfer->pulls ? DMA_WRITE : DMA_READ;
    relay.bounce = (struct iovec){transfer->qp->rdma->bounce, BOUNCE_BYTES};
    for (enum dma_direction side = DMA_READ; side <= DMA_WRITE; side++) {
        dma_batch_start(&batch, side);
        batch.listing = &relay.sides[side];
        batch.listing->count = 0;
        queue_side(transfer, &batch);
    }
    int error = dma_relay_run(&relay);

    if (unlikely(error)) {
        cut_at(transfer, relay.done);
        blame(transfer, relay.failed, error);
    }
}

/* Completes the oldest request, which the peer has carried out. */
static void acknowledge(struct qp *qp, struct qp *peer, const struct request *request)
{
    peer->receive_psn = (qp->send_psn + request->packets) & MANA_PSN_MASK;
    peer->msn = (peer->msn + 1) & MANA_PSN_MASK;
    requester_complete(qp);
}

static struct local_outcome run_atomic(struct qp *qp, struct qp *peer, struct request *request)
{
    uint64_t original;

    if (!requester_check(qp, request))
        return (struct local_outcome){.requester_failed = true};
    enum verdict verdict = responder_atomic(peer, &request->message, &original);

    if (verdict != VERDICT_ACCEPTED)
        return (struct local_outcome){.verdict = verdict};
    if (!requester_copy(qp, request, 0, &(struct iovec){&original, sizeof(original)}, 1))
        return (struct local_outcome){.requester_failed = true};
    acknowledge(qp, peer, request);
    return (struct local_outcome){0};
}

struct local_outcome local_copy(struct qp *qp, struct qp *peer, uint32_t *offset)
{
    struct request *oldest = requester_get(qp, 0);
    struct transfer transfer; /* too large to zero on every message */

    if (operation_is_atomic(oldest->message.operation))
        return run_atomic(qp, peer, oldest);
    transfer.steps[0].request = oldest;
    transfer.qp = qp;
    transfer.peer = peer;
    transfer.pulls = oldest->message.operation == OPERATION_READ;
    transfer.outcome = (struct local_outcome){0};
    transfer.relayed = oldest->message.length - *offset >= RELAY_FIRST_MIN;
    plan(&transfer, *offset);
    if (transfer.relayed) {
        relay_steps(&transfer);
    } else {
        bounce_side(&transfer, DMA_READ);
        bounce_side(&transfer, DMA_WRITE);
    }
    for (unsigned i = 0; i < transfer.count; i++) {
        const struct step *step = &transfer.steps[i];
        const struct message *message = &step->request->message;

        *offset = step->last ? 0 : step->offset + step->length;
        if (!step->last)
            break;
        responder_finish(peer, message, message->length);
        acknowledge(qp, peer, step->request);
    }
    if (unlikely(transfer.outcome.requester_failed))
        responder_restart_message(peer);
    return transfer.outcome;
}
