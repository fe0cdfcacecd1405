/* Draws a round's transfers from the seed. */
#include "plan.h"

#include <sys/param.h>

#include "support/random.h"

bool is_send(enum operation operation)
{
    return operation == OP_SEND || operation == OP_SEND_IMM || operation == OP_SEND_INV;
}

bool is_atomic(enum operation operation)
{
    return operation == OP_FETCH_ADD || operation == OP_COMPARE_SWAP;
}

bool is_fetch(enum operation operation)
{
    return operation == OP_READ || is_atomic(operation);
}

bool needs_receive(enum operation operation)
{
    return is_send(operation) || operation == OP_WRITE_IMM;
}

/* A quarter of the lengths lie within a byte of a multiple of 256, where packets and pages end. */
static uint32_t draw_length(struct rng *rng, uint64_t max)
{
    uint64_t length = rng_chance(rng, 25) ? rng_between(rng, 0, max) : rng_size(rng, max);

    if (length > 256 && rng_chance(rng, 25)) {
        length &= ~((256ULL << rng_below(rng, 5)) - 1);
        length = length ? length + rng_below(rng, 3) - 1 : 0;
    }
    return MIN(length, max);
}

static void place(struct rng *rng, struct placement *at, uint64_t start, uint32_t length,
                  unsigned most_segments)
{
    uint64_t offset = start;

    at->start = start;
    at->count = length ? rng_between(rng, 1, MIN(most_segments, length)) : 0;
    for (unsigned i = 0; i < at->count; i++) {
        unsigned later = at->count - i - 1;
        uint32_t part = later ? rng_between(rng, 1, length - later) : length;

        offset += rng_between(rng, 8, MAX_GAP);
        at->segments[i].offset = offset;
        at->segments[i].length = part;
        offset += part;
        length -= part;
    }
    at->end = offset + MAX_GAP;
}

static void place_on_side(struct rng *rng, const struct endpoint *endpoint, unsigned slot,
                          struct transfer *transfer, unsigned side)
{
    const struct workload *workload = endpoint->workload;
    const struct card *card = side == endpoint->side ? &endpoint->ours : &endpoint->theirs;
    uint64_t slot_size = workload->region / (2 * workload->depth);
    uint64_t room = slot_size - transfer->length - (workload->segments + 1) * MAX_GAP;
    struct placement *at = &transfer->at[side];
    unsigned most = workload->segments;

    if (is_atomic(transfer->operation) ||
        (side != transfer->requester && !is_send(transfer->operation)))
        most = 1;
    else if (transfer->operation == OP_READ)
        most = MIN(most, card->read_segments);
    place(rng, at, slot * slot_size + rng_below(rng, room), transfer->length, most);
    if (is_atomic(transfer->operation))
        at->segments[0].offset -= (card->address + at->segments[0].offset) % 8;
}

static void draw(struct rng *rng, const struct workload *workload, struct transfer *transfer)
{
    do
        transfer->operation = rng_below(rng, OP_COUNT);
    while (!(workload->operations & 1U << transfer->operation));
    transfer->qp = rng_below(rng, workload->qps);
    transfer->length = is_atomic(transfer->operation) ? 8 : draw_length(rng, workload->max_size);
    transfer->immediate = rng_next(rng);
    transfer->data_seed = rng_next(rng);
    transfer->operand = rng_next(rng);
    transfer->flags = rng_chance(rng, 50) ? IBV_SEND_SIGNALED : 0;
    if (rng_chance(rng, 10) && !workload->no_fences)
        transfer->flags |= IBV_SEND_FENCE;
    if (!is_fetch(transfer->operation) && transfer->length &&
        transfer->length <= workload->inline_size)
        transfer->flags |= IBV_SEND_INLINE;
}

void plan_round(const struct endpoint *endpoint, uint64_t round, struct transfer *transfers)
{
    const struct workload *workload = endpoint->workload;
    struct rng rng = {workload->seed};
    bool has_later[2][MAX_QPS] = {0};

    rng.state = rng_next(&rng) + round;
    rng.state = rng_next(&rng);
    for (unsigned i = 2 * workload->depth; i--;) {
        struct transfer *transfer = &transfers[i];

        transfer->requester = i % 2;
        draw(&rng, workload, transfer);
        for (unsigned side = 0; side < 2; side++)
            place_on_side(&rng, endpoint, i, transfer, side);

        /* The last request on each queue is signalled, to show that those before it are done. */
        if (!has_later[transfer->requester][transfer->qp])
            transfer->flags |= IBV_SEND_SIGNALED;
        has_later[transfer->requester][transfer->qp] = true;
    }
}
