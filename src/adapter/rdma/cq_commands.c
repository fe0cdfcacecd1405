/* PF commands that create, resize and destroy CQs of both modes. */
#include "mana/rdma_commands.h"
#include "rdma/completion_queue.h"
#include "rdma/device.h"

/* Returns 0 and the region, or the status that refuses it as a ring. */
static uint32_t find_ring(struct rdma *rdma, uint64_t handle, uint32_t trailer,
                          struct dma_region **region)
{
    *region = dma_regions_find_complete(rdma->setup.regions, handle);
    if (!*region)
        return command_refuse(EXT_STATUS_NOT_FOUND, "the CQ's region is missing or incomplete");
    if (!queue_region_is_ring(*region, trailer) ||
        (*region)->length - trailer > (uint64_t)LIMIT_CQ_ENTRIES * sizeof(struct mana_cqe))
        return command_refuse(EXT_STATUS_INVALID,
                              "the region is not a ring of a size that a CQ can have");
    return 0;
}

/* Takes the region and the hold on the EQ only if it succeeds. */
static uint32_t create(struct rdma *rdma, uint64_t region_handle, struct eq *eq, uint32_t page,
                       bool extended, struct rdma_cq **created)
{
    uint32_t trailer = extended ? sizeof(struct ext_cq_trailer) : 0;
    struct dma_region *region;
    uint32_t status = find_ring(rdma, region_handle, trailer, &region);

    if (status || (status = device_room_for(rdma, OBJECT_CQ)))
        return status;
    if (!doorbells_page_is_allocated(rdma->setup.doorbells, page))
        return command_refuse(EXT_STATUS_NOT_FOUND, "doorbell page %u is not allocated", page);
    struct rdma_cq *cq = calloc(1, sizeof(*cq));

    if (!cq || !(cq->handle = device_add(rdma, OBJECT_CQ, cq)))
        goto release;
    if (cq_open(&cq->cq, rdma->setup.queues, region, (uint32_t)(region->length - trailer), eq,
                page) < 0)
        goto remove;
    rdma_cq_init(cq, rdma);
    cq->extended = extended;
    if (extended)
        cq->cq.queue.rung = NULL;
    dma_regions_take(rdma->setup.regions, region_handle);
    *created = cq;
    return MANA_STATUS_OK;

remove:
    device_remove(rdma, OBJECT_CQ, cq->handle);
release:
    free(cq);
    return EXT_STATUS_EXHAUSTED;
}

static uint32_t create_cq(void *owner, const void *request, void *response)
{
    struct rdma *rdma = owner;
    const struct mana_create_cq_request *wanted = request;
    struct mana_create_cq_response *reply = response;
    struct rdma_cq *cq;

    if (!device_is_adapter(rdma, wanted->adapter))
        return EXT_STATUS_NOT_FOUND;
    struct eq *eq = eq_get(rdma->setup.queues, wanted->eq_id);

    if (!eq)
        return EXT_STATUS_NOT_FOUND;
    uint32_t status = create(rdma, wanted->region, eq, wanted->doorbell, false, &cq);

    if (status) {
        eq_put(eq);
        return status;
    }
    reply->handle = cq->handle;
    reply->id = cq->cq.queue.id;
    return MANA_STATUS_OK;
}

static uint32_t create_extended_cq(void *owner, const void *request, void *response)
{
    struct rdma *rdma = owner;
    const struct ext_create_cq_request *wanted = request;
    struct ext_create_response *reply = response;
    struct rdma_cq *cq;

    if (!rdma->adapter)
        return EXT_STATUS_WRONG_STATE;
    if (wanted->flags & ~(uint32_t)(EXT_CQ_TIMESTAMPS | EXT_CQ_IGNORE_OVERRUN))
        return EXT_STATUS_INVALID;
    struct eq *eq = wanted->eq_id ? eq_get(rdma->setup.queues, wanted->eq_id) : NULL;

    if (wanted->eq_id && !eq)
        return EXT_STATUS_NOT_FOUND;
    uint32_t status = create(rdma, wanted->region, eq, wanted->doorbell_page, true, &cq);

    if (status) {
        if (eq)
            eq_put(eq);
        return status;
    }
    cq->flags = wanted->flags;
    reply->handle = cq->handle;
    reply->id = cq->cq.queue.id;
    return MANA_STATUS_OK;
}

static uint32_t resize_cq(void *owner, const void *request, UNUSED void *response)
{
    struct rdma *rdma = owner;
    const struct ext_resize_cq_request *resize = request;
    struct rdma_cq *cq = device_find(rdma, OBJECT_CQ, resize->cq);
    struct dma_region *region;

    if (!cq || !cq->extended)
        return EXT_STATUS_NOT_FOUND;
    uint32_t status = find_ring(rdma, resize->region, sizeof(struct ext_cq_trailer), &region);

    if (status || (status = rdma_cq_move(cq, region)))
        return status;
    dma_regions_take(rdma->setup.regions, resize->region);
    return MANA_STATUS_OK;
}

static uint32_t destroy_cq(void *owner, const void *request, UNUSED void *response)
{
    const struct mana_destroy_request *destroy = request;
    struct rdma_cq *cq = device_find(owner, OBJECT_CQ, destroy->handle);

    if (!cq || !device_is_adapter(owner, destroy->adapter))
        return EXT_STATUS_NOT_FOUND;
    if (cq->users)
        return command_refuse(EXT_STATUS_BUSY, "a queue pair uses the CQ");
    rdma_cq_destroy(cq);
    return MANA_STATUS_OK;
}

const struct command cq_commands[] = {
    RDMA_COMMAND(MANA_CMD_CREATE_CQ, create_cq, mana_create_cq_request, mana_create_cq_response),
    RDMA_COMMAND(MANA_CMD_DESTROY_CQ, destroy_cq, mana_destroy_request, mana_response),
    RDMA_COMMAND(EXT_CREATE_CQ, create_extended_cq, ext_create_cq_request, ext_create_response),
    RDMA_COMMAND(EXT_RESIZE_CQ, resize_cq, ext_resize_cq_request, mana_response),
    {0},
};
