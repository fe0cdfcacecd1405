/* Places rings in a context's arena, and tells the PF their pages. */
#include "gdma/region.h"
#include "mana/queue.h"
#include "mana/registers.h"
#include "rdma/private.h"
#include "rdma/usage.h"

#define RING_MAX_BYTES (1u << 30)

int ring_check_size(const char *field, uint32_t bytes, struct refusal *why)
{
    if (is_power_of_two(bytes) && bytes >= MANA_RING_MIN_SIZE && bytes <= RING_MAX_BYTES)
        return 0;
    return refuse(why, -EINVAL, "%s is %u, and a ring is a power of two from %u to %u bytes", field,
                  bytes, MANA_RING_MIN_SIZE, RING_MAX_BYTES);
}

int rings_allocate(struct context *context, uint64_t bytes, struct bus_mapping **memory,
                   struct refusal *why)
{
    int error = usage_charge(context->usage, USAGE_QUEUE_BYTES, bytes, why);

    if (error)
        return error;
    error = dma_allocate(&context->device->gdma, context->bus, bytes, memory, why);
    if (error)
        usage_credit(context->usage, USAGE_QUEUE_BYTES, bytes);
    return error;
}

void rings_release(struct context *context, struct bus_mapping *memory)
{
    if (!memory)
        return;
    usage_credit(context->usage, USAGE_QUEUE_BYTES, memory->length);
    dma_release(&context->device->gdma, memory);
}

int ring_create(struct context *context, uint32_t bytes, uint32_t trailer,
                struct bus_mapping **memory, struct ring *ring, uint64_t *region,
                struct refusal *why)
{
    int error = ring_check_size("bytes", bytes, why);

    if (!error)
        error = rings_allocate(context, (uint64_t)bytes + trailer, memory, why);
    if (error)
        return error;
    ring->bytes = bytes;
    ring->offset = (*memory)->arena_offset;
    struct region_pages pages = {.mapping = *memory, .length = (uint64_t)bytes + trailer};

    return region_create(&context->device->gdma, &pages, region, why);
}
