/* Opens RDMA work queues, and reads their WQEs once, into private memory. */
#include "rdma/work_queue.h"

#include <string.h>

#include "extension/wqe.h"
#include "mana/cqe.h"
#include "mana/wqe.h"
#include "rdma/device.h"

enum {
    PREFETCH_BYTES = 2048,
};

static uint32_t largest_wqe(enum mana_queue_type type)
{
    return type == MANA_QUEUE_SQ ? MANA_SQ_WQE_MAX_SIZE : MANA_RQ_WQE_MAX_SIZE;
}

uint32_t work_queue_open(struct rdma *rdma, struct work_queue *wq,
                         const struct work_queue_plan *plan)
{
    struct dma_region *region = dma_regions_find_complete(rdma->setup.regions, plan->region);
    uint32_t largest = largest_wqe(plan->type);

    if (!region || !doorbells_page_is_allocated(rdma->setup.doorbells, plan->doorbell_page))
        return command_refuse(EXT_STATUS_NOT_FOUND,
                              "a queue's region or doorbell page does not exist");
    if (!queue_region_is_ring(region, plan->trailer) ||
        region->length - plan->trailer > (uint64_t)LIMIT_QUEUE_WQES * largest)
        return command_refuse(EXT_STATUS_INVALID,
                              "the region is not a ring of a size that a work queue can have");
    if (plan->extended &&
        (!is_power_of_two(plan->stride) || plan->stride < MANA_WQE_UNIT || plan->stride > largest))
        return command_refuse(EXT_STATUS_INVALID, "WQEs cannot be %u bytes apart", plan->stride);
    wq->stride = plan->stride;
    wq->queue = (struct queue){
        .type = plan->type,
        .id = plan->id,
        .doorbell_page = plan->doorbell_page,
        .region = region,
        .size = (uint32_t)(region->length - plan->trailer),
        .rung = plan->rung,
    };
    if (!plan->id || queues_add(rdma->setup.queues, &wq->queue) < 0) {
        *wq = (struct work_queue){0};
        return EXT_STATUS_EXHAUSTED;
    }
    return 0;
}

void work_queue_close(struct rdma *rdma, struct work_queue *wq, bool region_taken)
{
    if (!wq->queue.region)
        return;
    queues_remove(rdma->setup.queues, &wq->queue);
    if (region_taken)
        dma_region_destroy(wq->queue.region);
}

/* The bytes that an extended send's header and OOB say that it fills. */
static uint64_t extended_send_size(const struct ext_send_wqe *wqe)
{
    uint32_t flags = wqe->header[1];
    uint32_t type = MANA_GET(MANA_SEND_TYPE, wqe->control);
    uint64_t size = type <= MANA_WQE_UD_SEND_IMMEDIATE ? EXT_UD_SEND_SGES_AT : EXT_SEND_SGES_AT;

    if (flags & MANA_WQE_INLINE)
        return size + wqe->length;
    return size + MANA_GET(MANA_WQE_SGE_COUNT, flags) * sizeof(struct mana_sge);
}

/* From the WQE's first unit. 0 if its OOB code is not one that this queue takes. */
static uint64_t stated_size(const struct work_queue *wq, const void *wqe)
{
    uint32_t flags = ((const struct mana_wqe_header *)wqe)->flags;
    uint32_t code = MANA_GET(MANA_WQE_OOB_CODE, flags);
    bool is_sq = wq->queue.type == MANA_QUEUE_SQ;

    if (is_sq && wq->stride)
        return code == MANA_OOB_32 ? extended_send_size(wqe) : 0;
    if (is_sq ? code != MANA_OOB_24 && code != MANA_OOB_32 : code != MANA_OOB_8)
        return 0;
    return mana_wqe_size(code, MANA_GET(MANA_WQE_SGE_COUNT, flags));
}

static uint16_t drop_rest(struct work_queue *wq, uint16_t code)
{
    wq->consumer = wq->producer;
    return code;
}

void work_queue_advance(struct work_queue *wq, uint32_t producer)
{
    uint32_t offset = wq->producer & (wq->queue.size - 1);
    uint32_t length = MIN(MIN(producer - wq->producer, wq->queue.size - offset), PREFETCH_BYTES);
    const uint8_t *entries = dma_region_pointer(wq->queue.region, offset, length);

    /* They lie in the poster's cache, and one miss after another would cost more than all else. */
    for (uint32_t at = 0; entries && at < length; at += CACHE_LINE)
        __builtin_prefetch(entries + at);
    wq->producer = producer;
}

/* Copies whole units. Nearly always they lie together, and a few inline moves beat a call. */
static int read_units(struct work_queue *wq, uint32_t position, uint8_t *to, uint32_t length)
{
    uint32_t offset = position & (wq->queue.size - 1);

    length = (uint32_t)align_up(length, MANA_WQE_UNIT);
    const uint8_t *from = offset + length <= wq->queue.size
                              ? dma_region_pointer(wq->queue.region, offset, length)
                              : NULL;

    if (unlikely(!from))
        return queue_read(&wq->queue, position, to, length);
    for (uint32_t at = 0; at < length; at += MANA_WQE_UNIT) {
        memcpy(to + at, from + at, MANA_WQE_UNIT);
        atomic_signal_fence(memory_order_seq_cst); /* so that no later read goes to the ring */
    }
    return 0;
}

uint16_t work_queue_fetch(struct rdma *rdma, struct work_queue *wq, void *wqe, uint32_t *used)
{
    uint32_t position = wq->consumer, posted = wq->producer - position;
    uint32_t unit = wq->stride ? wq->stride : MANA_WQE_UNIT;

    if (unlikely(posted > wq->queue.size || (posted & (unit - 1)) || (position & (unit - 1))))
        return drop_rest(wq, MANA_ERROR_MISBEHAVING_CLIENT);
    if (unlikely(read_units(wq, position, wqe, MANA_WQE_UNIT) < 0))
        return drop_rest(wq, MANA_ERROR_WQE_FETCH_BUS);
    uint64_t size = stated_size(wq, wqe);
    uint32_t room = wq->stride ? wq->stride : MIN(posted, largest_wqe(wq->queue.type));

    wq->consumer += wq->stride ? wq->stride : (uint32_t)size;
    if (unlikely(!size || size > room))
        return wq->stride ? MANA_ERROR_WQE_SIZE : drop_rest(wq, MANA_ERROR_WQE_SIZE);
    *used = (uint32_t)size;
    if (*used > MANA_WQE_UNIT && read_units(wq, position + MANA_WQE_UNIT,
                                            (uint8_t *)wqe + MANA_WQE_UNIT, *used - MANA_WQE_UNIT))
        return drop_rest(wq, MANA_ERROR_WQE_FETCH_BUS);
    if (unlikely(rdma->setup.trace_wqe))
        rdma->setup.trace_wqe(rdma->setup.trace_owner, &wq->queue, wqe, *used);
    return 0;
}
