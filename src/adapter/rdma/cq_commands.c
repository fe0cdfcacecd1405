/* PF commands that create, resize and destroy CQs of both modes. */
#include <errno.h>
#include <stdlib.h>

#include "rdma/device.h"

void rdma_cq_destroy(struct rdma *rdma, void *object)
{
    struct rdma_cq *cq = object;

    if (cq->shared.ring.own)
        engine_cq_close(&cq->own);
    shared_queue_close(rdma, &cq->shared, OBJECT_CQ);
    eq_put(cq->eq);
    free(cq);
}

/* `spec` has the mode and the flags. The extended command's reply begins as MANA's does. */
static uint32_t create(struct rdma *rdma, struct ring_plan plan, uint32_t eq_id,
                       struct cq_spec spec, struct mana_create_cq_response *reply)
{
    struct rdma_cq *cq = calloc(1, sizeof(*cq));

    if (!cq)
        return EXT_STATUS_EXHAUSTED;
    plan.type = MANA_QUEUE_CQ;
    plan.id = queues_next_id(&rdma->shared->queues, MANA_QUEUE_CQ);
    plan.trailer = spec.extended ? sizeof(struct ext_cq_trailer) : 0;
    cq->extended = cq->shared.may_raise = spec.extended;
    cq->eq = eq_get(&rdma->shared->queues, eq_id);
    spec.eq = eq_ring_of(cq->eq);
    uint32_t status = !cq->eq && (eq_id || !spec.extended)
                          ? EXT_STATUS_NOT_FOUND
                          : shared_queue_open(rdma, &cq->shared, OBJECT_CQ, &plan, &spec.ring);

    if (status) {
        rdma_cq_destroy(rdma, cq);
        return status;
    }
    if (member_engine(cq->shared.ring.member)) {
        engine_cq_init(&cq->own, rdma->fabric.own.engine, &spec);
        cq->shared.ring.own = &cq->own.cq.queue;
    }
    rdma_ring_keep(rdma, &cq->shared.ring);
    reply->handle = cq->shared.handle;
    reply->id = plan.id;
    return MANA_STATUS_OK;
}

PF_HANDLER(create_cq, struct rdma *rdma, mana_create_cq_request, void *response)
{
    const struct ring_plan plan = {.doorbell_page = request->doorbell, .region = request->region};

    if (!device_is_adapter(rdma, request->adapter))
        return EXT_STATUS_NOT_FOUND;
    return create(rdma, plan, request->eq_id, (struct cq_spec){0}, response);
}

PF_HANDLER(create_extended_cq, struct rdma *rdma, ext_create_cq_request, void *response)
{
    if (!rdma->adapter)
        return EXT_STATUS_WRONG_STATE;
    if (request->flags & ~(uint32_t)(EXT_CQ_TIMESTAMPS | EXT_CQ_IGNORE_OVERRUN))
        return EXT_STATUS_INVALID;
    return create(
        rdma,
        (struct ring_plan){.doorbell_page = request->doorbell_page, .region = request->region},
        request->eq_id, (struct cq_spec){.extended = true, .flags = request->flags}, response);
}

PF_HANDLER(resize_cq, struct rdma *rdma, ext_resize_cq_request, void *response UNUSED)
{
    struct rdma_cq *cq = device_find(rdma, OBJECT_CQ, request->cq);
    const struct ring_plan plan = {
        .type = MANA_QUEUE_CQ, .region = request->region, .trailer = sizeof(struct ext_cq_trailer)};
    struct ring_spec ring;

    if (!cq || !cq->extended)
        return EXT_STATUS_NOT_FOUND;
    uint32_t status = rdma_ring_find_region(rdma, &plan, &ring);
    int error = status || !cq->shared.ring.own ? 0 : engine_cq_move(&cq->own, &ring);

    if (error)
        status = error == -ENOSPC      ? EXT_STATUS_INVALID
                 : error == -EOVERFLOW ? EXT_STATUS_WRONG_STATE
                                       : EXT_STATUS_BAD_ADDRESS;
    if (status)
        return status;
    dma_region_destroy(cq->shared.ring.queue.memory.base);
    cq->shared.ring.queue.memory = ring.memory;
    dma_regions_take(&rdma->shared->regions, request->region);
    return MANA_STATUS_OK;
}

PF_HANDLER(moderate_cq, struct rdma *rdma, ext_moderate_cq_request, void *response UNUSED)
{
    struct rdma_cq *cq = device_find(rdma, OBJECT_CQ, request->cq);

    if (!cq || !cq->extended)
        return EXT_STATUS_NOT_FOUND;
    if (cq->shared.ring.own && member_engine(cq->shared.ring.member))
        engine_cq_moderate(&cq->own, request->count, request->period_us);
    return MANA_STATUS_OK;
}

PF_HANDLER(destroy_cq, struct rdma *rdma, mana_destroy_request, void *response UNUSED)
{
    struct rdma_cq *cq = device_find(rdma, OBJECT_CQ, request->handle);

    if (!cq || !device_is_adapter(rdma, request->adapter))
        return EXT_STATUS_NOT_FOUND;
    if (cq->shared.users)
        return command_refuse(EXT_STATUS_BUSY, "a queue pair uses the CQ");
    rdma_cq_destroy(rdma, cq);
    return MANA_STATUS_OK;
}

const struct command cq_commands[] = {
    PF_COMMAND(RDMA, MANA_CMD_CREATE_CQ, create_cq),
    PF_COMMAND(RDMA, MANA_CMD_DESTROY_CQ, destroy_cq),
    PF_COMMAND(RDMA, EXT_CREATE_CQ, create_extended_cq),
    PF_COMMAND(RDMA, EXT_MODERATE_CQ, moderate_cq),
    PF_COMMAND(RDMA, EXT_RESIZE_CQ, resize_cq),
    {0},
};
