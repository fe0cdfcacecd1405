/*
 * Shares out MSI-X vectors. The first two serve the daemon's own EQs. Each of the others signals
 * one client's eventfd directly, for an EQ of that client's.
 */
#pragma once

#include "gdma/queue.h"

#define VECTOR_DAEMON 0u /* the hardware channel and fatal events */
#define VECTOR_SHARED 1u /* completions */

/* Connects the daemon's two vectors. */
int vectors_open(struct gdma *gdma, struct refusal *why);

/* Undoes vectors_open(), also one that failed. */
void vectors_close(struct gdma *gdma);

/* Uses no more than the `count` vectors that the PF allows, nor more than its `eqs` can use. */
void vectors_limit(struct gdma *gdma, uint32_t count, uint32_t eqs);

/* Drains an EQ whenever one of the daemon's vectors fires, until it is closed. `handle` may not
 * wait. */
void vectors_watch_eq(struct gdma_queue *eq, void (*handle)(void *owner, const void *eqe),
                      void *owner);

/* Has a free vector signal `eventfd`. `*vector` is 0 if none is free, or after an error. Waits. */
int vector_take(struct gdma *gdma, int eventfd, uint32_t *vector, struct refusal *why);

/* Vector 0 is nothing. */
void vector_give(struct gdma *gdma, uint32_t vector);
