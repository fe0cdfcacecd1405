/*
 * One copy is enough if either end is mapped here, or if a program's copier makes it. What those
 * leave undone goes through the bounce buffer, which also shows which end is at fault.
 */
#include "memory/relay.h"

#include <errno.h>

#include "memory/alias.h"
#include "memory/copier.h"

enum {
    /* Below this, waking a copier costs more than the second copy. */
    COPIER_BYTES_MIN = 96 * 1024,
};

struct cursor {
    const struct dma_range *range;
    uint32_t into;
};

/* Moves that have the same two memories. */
struct leg {
    struct dma_process *process[2];
    uint64_t alias_shift[2]; /* added to an address, it gives the alias; 0 without one */
    unsigned count;
    uint64_t bytes;
    struct dma_batch batch;
    struct dma_move moves[COPIER_MOVES_MAX];
};

static void advance(struct cursor *cursor, uint32_t length)
{
    cursor->into += length;
    if (cursor->into == cursor->range->length)
        *cursor = (struct cursor){cursor->range + 1, 0};
}

static bool translate(const struct cursor *cursor, enum dma_direction side, struct dma_span *span)
{
    const struct dma_range *range = cursor->range;

    if (!dma_region_translate(range->region, range->offset + cursor->into, span))
        return false;
    span->length = MIN(span->length, range->length - cursor->into);
    return side == DMA_WRITE ? span->writable : span->readable;
}

/* Adds the next move, unless its memories differ from those of the moves before it. */
static bool add_move(struct leg *leg, const struct dma_span spans[2], struct cursor cursors[2])
{
    uint32_t length = (uint32_t)MIN(spans[DMA_READ].length, spans[DMA_WRITE].length);
    const struct cursor *sink = &cursors[DMA_WRITE];
    bool ends = sink->range->ends_message && sink->into + length == sink->range->length;

    for (int side = 0; side < 2; side++) {
        const struct dma_span *span = &spans[side];
        const uint8_t *here = span->alias ? alias_find(span->alias, span->address, length) : NULL;
        uint64_t shift = here ? (uintptr_t)here - span->address : 0;

        if (leg->count && (leg->process[side] != span->process || leg->alias_shift[side] != shift))
            return false;
        leg->process[side] = span->process;
        leg->alias_shift[side] = shift;
    }
    leg->moves[leg->count++] = (struct dma_move){
        .from = spans[DMA_READ].address,
        .to = spans[DMA_WRITE].address,
        .length = length,
        .tail = ends ? (uint32_t)dma_tail(spans[DMA_WRITE].address, length) : 0,
    };
    leg->bytes += length;
    advance(&cursors[DMA_READ], length);
    advance(&cursors[DMA_WRITE], length);
    return true;
}

/* Leaves the leg empty, with the side in `failed`, if the next byte cannot be reached. */
static void plan_leg(struct dma_relay *relay, struct cursor cursors[2], const struct dma_range *end,
                     struct leg *leg)
{
    struct dma_span spans[2];

    leg->count = 0;
    leg->bytes = 0;
    while (cursors[DMA_WRITE].range < end && leg->count < COPIER_MOVES_MAX) {
        for (relay->failed = DMA_READ; relay->failed <= DMA_WRITE; relay->failed++) {
            if (!translate(&cursors[relay->failed], relay->failed, &spans[relay->failed]))
                return;
        }
        if (!add_move(leg, spans, cursors))
            return;
    }
}

static bool is_here(const struct leg *leg, enum dma_direction side)
{
    return !leg->process[side] || leg->alias_shift[side];
}

static void copy_directly(void *argument)
{
    struct leg *leg = argument;
    struct dma_batch *batch = &leg->batch;

    dma_batch_start(batch, is_here(leg, DMA_READ) ? DMA_WRITE : DMA_READ);
    struct dma_process *far =
        is_here(leg, batch->direction) ? NULL : leg->process[batch->direction];

    for (const struct dma_move *move = leg->moves; move < leg->moves + leg->count; move++) {
        uint64_t ends[2] = {move->from + leg->alias_shift[DMA_READ],
                            move->to + leg->alias_shift[DMA_WRITE]};

        dma_batch_add_at(batch, far, ends[batch->direction], dma_pointer(ends[!batch->direction]),
                         move->length, move->tail);
    }
    dma_batch_finish(batch);
}

/* Copies one side's bytes of the leg, from `start` for `length`, to or from the bounce buffer. */
static int bounce_side(struct leg *leg, enum dma_direction side, uint8_t *bytes, uint64_t start,
                       uint64_t length)
{
    dma_batch_start(&leg->batch, side);
    for (const struct dma_move *move = leg->moves; length; move++) {
        if (start >= move->length) {
            start -= move->length;
            continue;
        }
        uint64_t part = MIN(length, move->length - start);
        bool ends = side == DMA_WRITE && start + part == move->length;

        dma_batch_add_at(&leg->batch, leg->process[side],
                         (side == DMA_WRITE ? move->to : move->from) + start, bytes, part,
                         ends ? MIN(part, move->tail) : 0);
        bytes += part;
        length -= part;
        start = 0;
    }
    return dma_batch_finish(&leg->batch);
}

static int bounce(struct dma_relay *relay, struct leg *leg, uint64_t start)
{
    uint8_t *bytes = relay->bounce.iov_base;

    while (start < leg->bytes) {
        uint64_t length = MIN(leg->bytes - start, relay->bounce.iov_len);
        int read_error = bounce_side(leg, DMA_READ, bytes, start, length);
        int write_error = bounce_side(leg, DMA_WRITE, bytes, start, leg->batch.done);

        relay->done += leg->batch.done;
        relay->failed = write_error ? DMA_WRITE : DMA_READ;
        if (write_error || read_error)
            return write_error ? write_error : read_error;
        start += length;
    }
    return 0;
}

static int run_leg(struct dma_relay *relay, struct leg *leg)
{
    ssize_t moved = 0;

    if (is_here(leg, DMA_READ) || is_here(leg, DMA_WRITE)) {
        alias_guard(copy_directly, leg);
        moved = (ssize_t)leg->batch.done;
    } else if (leg->bytes >= COPIER_BYTES_MIN) {
        moved = copier_move(leg->process[DMA_READ], leg->process[DMA_WRITE],
                            relay->asker == DMA_READ, leg->moves, leg->count);
    }
    if (moved < 0) {
        relay->failed = relay->asker;
        return (int)moved;
    }
    relay->done += (uint64_t)moved;
    return bounce(relay, leg, (uint64_t)moved);
}

int dma_relay_run(struct dma_relay *relay)
{
    const struct dma_ranges *sink = &relay->sides[DMA_WRITE];
    struct cursor cursors[2] = {{relay->sides[DMA_READ].items, 0}, {sink->items, 0}};
    struct leg leg;
    int error = 0;

    relay->done = 0;
    while (!error && cursors[DMA_WRITE].range < sink->items + sink->count) {
        plan_leg(relay, cursors, sink->items + sink->count, &leg);
        error = leg.count ? run_leg(relay, &leg) : -EFAULT;
    }
    return error;
}
