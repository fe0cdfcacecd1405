/* Places rings in a context's arena, and tells the PF their pages. */
#include "gdma/region.h"
#include "mana/queue.h"
#include "mana/registers.h"
#include "rdma/private.h"
#include "rdma/slabs.h"

#define RING_MAX_BYTES (1u << 30)

int ring_check_size(const char *field, uint32_t bytes, struct refusal *why)
{
    if (is_power_of_two(bytes) && bytes >= MANA_RING_MIN_SIZE && bytes <= RING_MAX_BYTES)
        return 0;
    return refuse(why, -EINVAL, "%s is %u, and a ring is a power of two from %u to %u bytes", field,
                  bytes, MANA_RING_MIN_SIZE, RING_MAX_BYTES);
}

struct region_pages ring_place(const struct ring_memory *memory, uint64_t offset, uint64_t length,
                               struct ring *ring)
{
    offset += memory->offset;
    ring->offset = memory->mapping->arena_offset + offset;
    return (struct region_pages){
        .mapping = memory->mapping, .first_page = offset / MANA_PAGE_SIZE, .length = length};
}

int ring_create(struct context *context, uint32_t bytes, uint32_t trailer,
                struct ring_memory *memory, struct ring *ring, uint64_t *region,
                struct refusal *why)
{
    int error = ring_check_size("bytes", bytes, why);

    if (!error)
        error = slabs_take(context, (uint64_t)bytes + trailer, memory, why);
    if (error)
        return error;
    ring->bytes = bytes;
    struct region_pages pages = ring_place(memory, 0, memory->length, ring);

    return region_create(&context->device->gdma, &pages, region, why);
}
