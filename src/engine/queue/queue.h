/* What every ring has: an id, its memory, and a doorbell. */
#pragma once

#include "engine/queue/memory.h"
#include "mana/queue.h"
#include "mana/registers.h"

struct engine;

/* Embedded in its owner, which fills it in. */
struct queue {
    enum mana_queue_type type;
    uint32_t id;
    struct memory memory;
    uint32_t size; /* of the ring, in bytes: a power of two */
    /* Takes the value of a doorbell that names the queue. May be NULL. */
    void (*rung)(struct queue *queue, enum mana_doorbell doorbell, uint64_t value);
    struct engine *_Atomic engine; /* that has to be held for that call, or NULL */
    uint32_t doorbell_page;        /* in the adapter: the only one that may ring it */
};

/* Copies from a free-running position, across the ring's end. False if the ring is not mapped. */
static inline bool queue_read(const struct queue *queue, uint32_t position, void *to,
                              uint32_t length)
{
    uint32_t offset = position & (queue->size - 1);
    uint32_t first = length < queue->size - offset ? length : queue->size - offset;

    return memory_copy(&queue->memory, offset, to, first, MEMORY_READ) &&
           memory_copy(&queue->memory, 0, (uint8_t *)to + first, length - first, MEMORY_READ);
}
