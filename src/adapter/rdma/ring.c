/* Checks the rings of RDMA objects, and gives them their ids and doorbells. */
#include "rdma/device.h"

/* A program's rings have no doorbell here: it calls its own engine. */
static void ring_own_engine(struct queue *queue, enum mana_doorbell doorbell, uint64_t value)
{
    struct rdma_ring *ring = container_of(queue, struct rdma_ring, queue);

    if (ring->own && ring->own->rung && member_engine(ring->member))
        ring->own->rung(ring->own, doorbell, value);
}

uint32_t rdma_ring_find_region(struct rdma *rdma, const struct ring_plan *plan,
                               struct ring_spec *spec)
{
    static const struct {
        uint32_t entries, largest_entry;
    } limits[] = {
        [MANA_QUEUE_SQ] = {LIMIT_QUEUE_WQES, MANA_SQ_WQE_MAX_SIZE},
        [MANA_QUEUE_RQ] = {LIMIT_QUEUE_WQES, MANA_RQ_WQE_MAX_SIZE},
        [MANA_QUEUE_CQ] = {LIMIT_CQ_ENTRIES, sizeof(struct mana_cqe)},
    };
    struct dma_region *region = dma_regions_find_complete(&rdma->shared->regions, plan->region);
    uint32_t largest = plan->has_stride ? EXT_WQE_MAX_SIZE : limits[plan->type].largest_entry;

    if (!region || !doorbells_page_is_allocated(&rdma->shared->queues, plan->doorbell_page))
        return command_refuse(
            EXT_STATUS_NOT_FOUND,
            "a queue's region is missing or incomplete, or doorbell page %u is not allocated",
            plan->doorbell_page);
    if (!queue_region_is_ring(region, plan->trailer) ||
        region->length - plan->trailer > (uint64_t)limits[plan->type].entries * largest)
        return command_refuse(EXT_STATUS_INVALID,
                              "the region is not a ring of a size that its queue can have");
    if (plan->has_stride &&
        (!is_power_of_two(plan->stride) || plan->stride < MANA_WQE_UNIT || plan->stride > largest))
        return command_refuse(EXT_STATUS_INVALID, "WQEs cannot be %u bytes apart", plan->stride);
    *spec = (struct ring_spec){plan->id, (uint32_t)(region->length - plan->trailer), plan->stride,
                               dma_region_memory(region)};
    return 0;
}

uint32_t rdma_ring_open(struct rdma *rdma, struct rdma_ring *ring, const struct ring_plan *plan,
                        struct ring_spec *spec)
{
    uint32_t status = rdma_ring_find_region(rdma, plan, spec);

    if (status)
        return status;
    ring->queue = (struct queue){plan->type,      plan->id, spec->memory,       spec->size,
                                 ring_own_engine, NULL,     plan->doorbell_page};
    if (!plan->id || queues_add(&rdma->shared->queues, &ring->queue) < 0)
        return EXT_STATUS_EXHAUSTED;
    ring->borrowed = plan->region;
    ring->member = fabric_get_member(&rdma->fabric, plan->doorbell_page);
    return 0;
}

void rdma_ring_keep(struct rdma *rdma, struct rdma_ring *ring)
{
    dma_regions_take(&rdma->shared->regions, ring->borrowed);
    ring->borrowed = 0;
}

void rdma_ring_close(struct rdma *rdma, struct rdma_ring *ring)
{
    if (!ring->member)
        return;
    queues_remove(&rdma->shared->queues, &ring->queue);
    member_put(ring->member);
    if (!ring->borrowed)
        dma_region_destroy(ring->queue.memory.base);
}

uint32_t shared_queue_open(struct rdma *rdma, struct shared_queue *shared, enum object_kind kind,
                           const struct ring_plan *plan, struct ring_spec *spec)
{
    uint32_t status = rdma_ring_open(rdma, &shared->ring, plan, spec);

    if (status || (status = device_room_for(rdma, kind)))
        return status;
    shared->handle = device_add(rdma, kind, shared);
    return shared->handle &&
                   !map_add(&rdma->shared_queues, shared_queue_key(plan->type, plan->id), shared)
               ? 0
               : EXT_STATUS_EXHAUSTED;
}

void shared_queue_close(struct rdma *rdma, struct shared_queue *shared, enum object_kind kind)
{
    if (shared->ring.member)
        map_remove(&rdma->shared_queues,
                   shared_queue_key(shared->ring.queue.type, shared->ring.queue.id));
    device_remove(rdma, kind, shared->handle);
    rdma_ring_close(rdma, &shared->ring);
}
