/* Sizes work queues, and sets them up on the rings that the daemon places. */
#pragma once

#include "context/context.h"
#include "queue/work_queue.h"

struct ring_shape {
    uint32_t depth;
    uint32_t max_sge;
    uint32_t wqe_size; /* the stride, or the size of the largest native WQE */
};

/* The depth to give for `asked` requests: a power of two where `limit` allows. */
uint32_t ring_depth(uint32_t asked, int limit);

/* The SGE count to size for. More than any WQE holds is cut, since the daemon will refuse it. */
uint32_t ring_sges(uint32_t asked);

/* The ring's size: 0 for a shape with no depth. */
uint64_t ring_bytes(const struct ring_shape *shape);

/*
 * Sets `queue` up on the ring that `result` calls `name`, with `trailer` bytes after it. Returns 0
 * or a negative errno. arena_ring_close() undoes any part of it.
 */
int arena_ring_open(struct context *context, struct work_queue *queue, const json_t *result,
                    const char *name, const struct ring_shape *shape, size_t trailer);

void arena_ring_close(struct work_queue *queue);

/* The ring as an engine is told of it. */
struct ring_spec ring_for_engine(const struct work_queue *queue, bool extended);
