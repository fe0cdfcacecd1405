/* PF commands for shared receive queues, which are an extension. */
#include <stdlib.h>

#include "rdma/device.h"

void rdma_srq_destroy(struct rdma *rdma, void *object)
{
    struct rdma_srq *srq = object;

    shared_queue_close(rdma, &srq->shared, OBJECT_SRQ);
    srq->pd->users--;
    free(srq);
}

PF_HANDLER(create_srq, struct rdma *rdma, ext_create_srq_request, struct ext_create_response *reply)
{
    struct pd *pd = device_find(rdma, OBJECT_PD, request->pd);

    if (!rdma->adapter)
        return EXT_STATUS_WRONG_STATE;
    if (!pd)
        return EXT_STATUS_NOT_FOUND;
    const struct ring_plan plan = {
        .type = MANA_QUEUE_RQ,
        .id = queues_next_id(&rdma->shared->queues, MANA_QUEUE_RQ),
        .doorbell_page = request->doorbell_page,
        .region = request->region,
        .has_stride = true,
        .stride = request->stride,
    };
    struct rdma_srq *srq = calloc(1, sizeof(*srq));
    struct ring_spec ring;

    if (!srq)
        return EXT_STATUS_EXHAUSTED;
    srq->stride = request->stride;
    srq->pd = pd;
    pd->users++;
    uint32_t status = shared_queue_open(rdma, &srq->shared, OBJECT_SRQ, &plan, &ring);

    if (status) {
        rdma_srq_destroy(rdma, srq);
        return status;
    }
    receive_queue_init(&srq->own, member_engine(srq->shared.ring.member), pd->id, &ring);
    srq->shared.ring.own = &srq->own.ring.queue;
    rdma_ring_keep(rdma, &srq->shared.ring);
    reply->handle = srq->shared.handle;
    reply->id = plan.id;
    return MANA_STATUS_OK;
}

PF_HANDLER(modify_srq, struct rdma *rdma, ext_srq_request, void *response UNUSED)
{
    struct rdma_srq *srq = device_find(rdma, OBJECT_SRQ, request->srq);

    if (!srq)
        return EXT_STATUS_NOT_FOUND;
    if (request->limit > srq->shared.ring.queue.size / srq->stride)
        return EXT_STATUS_INVALID;
    member_hear_all(srq->shared.ring.member);
    srq->shared.may_raise = true;
    srq->own.limit = request->limit;
    return MANA_STATUS_OK;
}

PF_HANDLER(resize_srq, struct rdma *rdma, ext_resize_srq_request, void *response UNUSED)
{
    struct rdma_srq *srq = device_find(rdma, OBJECT_SRQ, request->srq);

    if (!srq)
        return EXT_STATUS_NOT_FOUND;
    const struct ring_plan plan = {.type = MANA_QUEUE_RQ,
                                   .region = request->region,
                                   .has_stride = true,
                                   .stride = srq->stride};
    struct queue *queue = &srq->shared.ring.queue;
    struct ring_spec ring;
    uint32_t status = rdma_ring_find_region(rdma, &plan, &ring);

    if (status)
        return status;
    if (ring.size < queue->size)
        return command_refuse(EXT_STATUS_INVALID, "an SRQ's ring can only grow");
    receive_queue_move(&srq->own, &ring);
    dma_region_destroy(queue->memory.base);
    queue->memory = ring.memory;
    queue->size = ring.size;
    dma_regions_take(&rdma->shared->regions, request->region);
    return MANA_STATUS_OK;
}

PF_HANDLER(destroy_srq, struct rdma *rdma, ext_srq_request, void *response UNUSED)
{
    struct rdma_srq *srq = device_find(rdma, OBJECT_SRQ, request->srq);

    if (!srq)
        return EXT_STATUS_NOT_FOUND;
    if (srq->shared.users)
        return EXT_STATUS_BUSY;
    rdma_srq_destroy(rdma, srq);
    return MANA_STATUS_OK;
}

const struct command srq_commands[] = {
    PF_COMMAND(RDMA, EXT_CREATE_SRQ, create_srq),
    PF_COMMAND(RDMA, EXT_MODIFY_SRQ, modify_srq),
    PF_COMMAND(RDMA, EXT_RESIZE_SRQ, resize_srq),
    PF_COMMAND(RDMA, EXT_DESTROY_SRQ, destroy_srq),
    {0},
};
