/*
 * Two vectored copies serve a whole batch: one fills the bounce buffer from the source, and one
 * empties it into the sink. A step that cannot start is left for the next batch, where it comes
 * first; so only a first step is ever refused, and requests fail in their order.
 */
#include "rdma/local_copy.h"

#include "rdma/device.h"
#include "rdma/requester.h"

enum {
    STEPS_MAX = 64,
    CACHE_LINE = 64,
};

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
    bool pulls;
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
    if (transfer->pulls)
        return operation == OPERATION_READ && !request->fenced;
    return operation == OPERATION_SEND || operation == OPERATION_WRITE;
}

static void plan(struct transfer *transfer, uint32_t offset)
{
    uint32_t used = 0, receives = 0;

    for (transfer->count = 0; transfer->count < STEPS_MAX && used < BOUNCE_BYTES; offset = 0) {
        struct request *request = requester_get(transfer->qp, transfer->count);

        if (!request || (transfer->count && !may_follow(transfer, request)))
            return;
        const struct message *message = &request->message;
        uint32_t length = MIN(message->length - offset, BOUNCE_BYTES - used);

        /* Do not fetch data that the peer has nowhere to put. */
        receives += message->operation == OPERATION_SEND && !offset;
        if (receives > 1 && !receive_queue_may_hold(transfer->peer->receives, receives))
            return;
        transfer->steps[transfer->count++] = (struct step){
            .request = request,
            .bytes = transfer->qp->rdma->bounce + used,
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

/* Makes one side's copy for each step, and cuts the batch short at the first that fails. */
static void copy_side(struct transfer *transfer, enum dma_direction direction)
{
    bool at_requester = transfer->pulls == (direction == DMA_WRITE);
    struct dma_batch batch;

    dma_batch_start(&batch, direction);
    for (unsigned i = 0; i < transfer->count; i++) {
        struct local_outcome outcome =
            queue_step(transfer, &transfer->steps[i], at_requester, &batch);

        transfer->steps[i].mark = batch.added;
        if (unlikely(outcome.requester_failed || outcome.verdict)) {
            transfer->count = i;
            if (!i)
                transfer->outcome = outcome;
        }
    }
    if (likely(!dma_batch_finish(&batch)))
        return;
    unsigned failed = 0;

    while (failed + 1 < transfer->count && transfer->steps[failed].mark <= batch.done)
        failed++;
    struct request *request = transfer->steps[failed].request;

    transfer->count = failed;
    /* The sink has taken receives for the failed step and those after, so it cannot start again. */
    if (failed && direction == DMA_READ)
        return;
    transfer->outcome.requester_failed = at_requester;
    if (at_requester)
        requester_note_dma_error(request, batch.error);
    else
        transfer->outcome.verdict =
            responder_note_dma_error(transfer->peer, &request->message, batch.error);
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
    transfer.qp = qp;
    transfer.peer = peer;
    transfer.pulls = oldest->message.operation == OPERATION_READ;
    transfer.outcome = (struct local_outcome){0};
    plan(&transfer, *offset);
    copy_side(&transfer, DMA_READ);
    copy_side(&transfer, DMA_WRITE);
    for (unsigned i = 0; i < transfer.count; i++) {
        const struct step *step = &transfer.steps[i];
        const struct message *message = &step->request->message;

        *offset = step->last ? 0 : step->offset + step->length;
        if (!step->last)
            break;
        responder_finish(peer, message, message->length);
        acknowledge(qp, peer, step->request);
    }
    return transfer.outcome;
}
