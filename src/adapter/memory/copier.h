/* Has a program's own thread move bytes to or from another program: see extension/copier.h. */
#pragma once

#include "extension/copier.h"
#include "memory/space.h"

/* Bytes that are contiguous at both ends. */
struct dma_move {
    uint64_t from, to;
    uint32_t length;
    uint32_t tail; /* so many at the end become visible after the rest */
};

enum {
    /* An order has two pieces for a move, and one each for the anchor and the receipt. */
    COPIER_MOVES_MAX = (EXT_COPIER_PIECES - 2) / 2,
};

/* Sets `piece` to the process's anchor byte. False if it has none. */
bool copier_anchor(const struct dma_process *process, struct iovec *piece);

/*
 * Orders the copier of `source` or of `sink` to make the moves, and waits. Returns how many bytes
 * it moved: after fewer than all, or none, it will move no more. -ETIMEDOUT if it is stuck.
 */
ssize_t copier_move(struct dma_process *source, struct dma_process *sink, bool by_source,
                    const struct dma_move *moves, unsigned count);

/*
 * The same for writing `ours` to the process's `theirs`, each of which is a whole number of ours.
 * Returns 0 at once unless they are small and many enough for that to pay.
 */
ssize_t copier_scatter(struct dma_process *process, const struct iovec *ours,
                       const struct iovec *theirs, unsigned theirs_count, size_t bytes);
