/* Copies between our buffers and DMA regions, in order, with as few system calls as can be. */
#pragma once

#include <sys/uio.h>

#include "base/macros.h"
#include "memory/region.h"

enum {
    DMA_BATCH_PIECES = 256,
};

enum dma_direction {
    DMA_READ, /* from the region */
    DMA_WRITE,
};

struct dma_ranges;

struct dma_batch {
    enum dma_direction direction;
    int error;                  /* of the first copy that failed; nothing after it is copied */
    uint64_t added;             /* bytes asked for */
    uint64_t done;              /* bytes copied, counted in the order that they were added */
    struct dma_ranges *listing; /* if set, ranges are only listed there, for a relay */
    struct dma_process *process;
    unsigned ours_count, theirs_count;
    /* The first of each is kept for the anchor, and is not counted. */
    struct iovec ours[1 + DMA_BATCH_PIECES], theirs[1 + DMA_BATCH_PIECES];
};

static inline void dma_batch_start(struct dma_batch *batch, enum dma_direction direction)
{
    batch->direction = direction;
    batch->error = 0;
    batch->added = batch->done = 0;
    batch->listing = NULL;
    batch->process = NULL;
    batch->ours_count = batch->theirs_count = 0;
}

/*
 * Adds a copy of a range that is inside the region. It happens now or by dma_batch_finish(). With
 * `ends_message`, the last aligned word that is written becomes visible after all before it.
 */
void dma_batch_add(struct dma_batch *batch, struct dma_region *region, uint64_t offset, void *bytes,
                   size_t length, bool ends_message);

/*
 * The same for bytes at `address` in `process`, or here if that is NULL. The last `tail` of them
 * become visible after the rest.
 */
void dma_batch_add_at(struct dma_batch *batch, struct dma_process *process, uint64_t address,
                      void *bytes, size_t length, size_t tail);

/* How many bytes of a message's last `length`, written at `address`, are in its last word. */
static inline size_t dma_tail(uint64_t address, size_t length)
{
    return MIN(length, (address + length - 1) % sizeof(uint64_t) + 1);
}

static inline void *dma_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* Makes the copies still waiting, and returns `error`. More may be added afterwards. */
int dma_batch_finish(struct dma_batch *batch);
