/* The set-up that send, receive and shared receive queues have in common. */
#include "extension/wqe.h"
#include "verbs/verbs.h"

enum {
    RECORDS_ALIGNMENT = 64,
    RECORDS_RESOURCE_TYPE = 1, /* the upper half, the kernel driver's id, is 0: there is none */
};

struct ring_shape ring_shape_for(uint32_t requests, int limit, uint32_t sges)
{
    return (struct ring_shape){
        .depth = (uint32_t)MIN(round_up_to_power_of_two(requests), (uint64_t)MAX(limit, 1)),
        .max_sge = MAX(MIN(sges, EXT_WQE_MAX_SGES), 1),
    };
}

uint64_t ring_bytes(const struct ring_shape *shape)
{
    uint64_t used = (uint64_t)shape->depth * shape->wqe_size;

    return used ? round_up_to_power_of_two(MAX(used, MANA_RING_MIN_SIZE)) : 0;
}

/* A parent domain's allocator may give the records, but not the ring, which the device shares. */
static int allocate_records(struct context *context, struct work_queue *queue, size_t size)
{
    const struct ibv_parent_domain_init_attr *given = &queue->pd->allocator;
    void *records = given->alloc ? given->alloc(&queue->pd->base, given->pd_context, size,
                                                RECORDS_ALIGNMENT, RECORDS_RESOURCE_TYPE)
                                 : IBV_ALLOCATOR_USE_DEFAULT;

    queue->requests_from_program = records && records != IBV_ALLOCATOR_USE_DEFAULT;
    if (records)
        queue->requests = queue->requests_from_program ? memset(records, 0, size)
                                                       : context_allocate(context, size);
    return queue->requests ? 0 : -ENOMEM;
}

int arena_ring_open(struct context *context, struct work_queue *queue, const json_t *result,
                    const char *name, const struct ring_shape *shape, size_t trailer)
{
    uint64_t records = round_up_to_power_of_two(shape->depth);
    struct ring_spec placed;
    int error = context_find_queue(context, result, name, ring_bytes(shape), trailer, &placed);

    if (error)
        return error;
    queue->ring = placed.memory.base;
    queue->ring_mask = placed.size - 1;
    queue->id = placed.id;
    queue->stride_shift = (uint32_t)__builtin_ctz(shape->wqe_size);
    queue->depth = shape->depth;
    queue->max_sge = shape->max_sge;
    queue->request_mask = (uint32_t)records - 1;
    return allocate_records(context, queue, records * sizeof(struct queue_request));
}

void arena_ring_close(struct work_queue *queue)
{
    struct pd *pd = queue->pd;

    if (queue->requests_from_program)
        pd->allocator.free(&pd->base, pd->allocator.pd_context, queue->requests,
                           RECORDS_RESOURCE_TYPE);
    else
        context_free(context_of(pd->base.context), queue->requests);
}

struct ring_spec ring_for_engine(const struct work_queue *queue, bool extended)
{
    return (struct ring_spec){queue->id, queue->ring ? queue->ring_mask + 1 : 0,
                              extended ? 1U << queue->stride_shift : 0, .memory.base = queue->ring};
}
