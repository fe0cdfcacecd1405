/* The set-up that send, receive and shared receive queues have in common. */
#include "verbs/rings.h"

#include "verbs/verbs.h"

uint32_t ring_depth(uint32_t asked, int limit)
{
    return (uint32_t)MIN(round_up_to_power_of_two(asked), (uint64_t)MAX(limit, 1));
}

uint32_t ring_sges(uint32_t asked)
{
    return MAX(MIN(asked, MANA_SQ_MAX_SGES), 1);
}

uint64_t ring_bytes(const struct ring_shape *shape)
{
    uint64_t used = (uint64_t)shape->depth * shape->wqe_size;

    return used ? round_up_to_power_of_two(MAX(used, MANA_RING_MIN_SIZE)) : 0;
}

int arena_ring_open(struct context *context, struct work_queue *queue, const json_t *result,
                    const char *name, const struct ring_shape *shape, size_t trailer)
{
    uint64_t records = round_up_to_power_of_two(shape->depth);
    struct placed_queue placed;
    int error = context_find_queue(context, result, name, ring_bytes(shape), trailer, &placed);

    if (error)
        return error;
    queue->ring = placed.base;
    queue->ring_mask = placed.bytes - 1;
    queue->id = placed.id;
    queue->stride_shift = (uint32_t)__builtin_ctz(shape->wqe_size);
    queue->depth = shape->depth;
    queue->max_sge = shape->max_sge;
    queue->request_mask = (uint32_t)records - 1;
    queue->requests = pd_allocate_records(queue->pd, records * sizeof(struct queue_request),
                                          &queue->requests_from_program);
    return queue->requests ? 0 : -ENOMEM;
}

void arena_ring_close(struct work_queue *queue)
{
    pd_free_records(queue->pd, queue->requests, queue->requests_from_program);
}

struct ring_spec ring_for_engine(const struct work_queue *queue, bool extended)
{
    return (struct ring_spec){queue->id, queue->ring ? queue->ring_mask + 1 : 0,
                              extended ? 1U << queue->stride_shift : 0, .memory.base = queue->ring};
}
