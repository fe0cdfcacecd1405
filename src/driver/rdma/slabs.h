/*
 * Memory for rings. Where the kernel pins it, small pieces share a mapping, called a slab: mapping
 * costs more than all of a queue pair's PF commands, and type1 allows only 65,535 mappings.
 */
#pragma once

#include "rdma/objects.h"

/*
 * Takes zeroed pages from the context's arena, within its user's `max_queue_bytes`. `*memory` has
 * no mapping after an error. Waits.
 */
int slabs_take(struct context *context, uint64_t length, struct ring_memory *memory,
               struct refusal *why);

/* Gives back what the adapter has stopped using, if anything was taken. Waits. */
void slabs_give(struct context *context, const struct ring_memory *memory);

/* Releases the slab that a context with no rings may still have. Waits. */
void slabs_clear(struct context *context);
