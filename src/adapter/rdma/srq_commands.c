/* PF commands for shared receive queues, which are an extension. */
#include "rdma/device.h"
#include "rdma/keys.h"
#include "rdma/receive_queue.h"

static uint32_t create_srq(void *owner, const void *request, void *response)
{
    struct rdma *rdma = owner;
    const struct ext_create_srq_request *wanted = request;
    struct ext_create_response *reply = response;
    struct pd *pd = device_find(rdma, OBJECT_PD, wanted->pd);

    if (!rdma->adapter)
        return EXT_STATUS_WRONG_STATE;
    if (!pd)
        return EXT_STATUS_NOT_FOUND;
    uint32_t status = device_room_for(rdma, OBJECT_SRQ);

    if (status)
        return status;
    const struct work_queue_plan plan = {
        .id = queues_next_id(rdma->setup.queues, MANA_QUEUE_RQ),
        .doorbell_page = wanted->doorbell_page,
        .region = wanted->region,
        .extended = true,
        .stride = wanted->stride,
    };
    struct receive_queue *srq = calloc(1, sizeof(*srq));

    status = srq ? receive_queue_open(srq, rdma, pd, plan) : EXT_STATUS_EXHAUSTED;
    if (!status && !(srq->handle = device_add(rdma, OBJECT_SRQ, srq))) {
        work_queue_close(rdma, &srq->ring, false);
        status = EXT_STATUS_EXHAUSTED;
    }
    if (status) {
        free(srq);
        return status;
    }
    dma_regions_take(rdma->setup.regions, wanted->region);
    pd->users++;
    reply->handle = srq->handle;
    reply->id = plan.id;
    return MANA_STATUS_OK;
}

static uint32_t modify_srq(void *owner, const void *request, UNUSED void *response)
{
    const struct ext_srq_request *modify = request;
    struct receive_queue *srq = device_find(owner, OBJECT_SRQ, modify->srq);

    if (!srq)
        return EXT_STATUS_NOT_FOUND;
    if (modify->limit > srq->ring.queue.size / srq->ring.stride)
        return EXT_STATUS_INVALID;
    srq->limit = modify->limit;
    return MANA_STATUS_OK;
}

void srq_destroy(struct receive_queue *srq)
{
    receive_queue_wake(srq);
    device_remove(srq->rdma, OBJECT_SRQ, srq->handle);
    work_queue_close(srq->rdma, &srq->ring, true);
    srq->pd->users--;
    free(srq);
}

static uint32_t destroy_srq(void *owner, const void *request, UNUSED void *response)
{
    struct receive_queue *srq =
        device_find(owner, OBJECT_SRQ, ((const struct ext_srq_request *)request)->srq);

    if (!srq)
        return EXT_STATUS_NOT_FOUND;
    if (srq->users)
        return EXT_STATUS_BUSY;
    srq_destroy(srq);
    return MANA_STATUS_OK;
}

const struct command srq_commands[] = {
    RDMA_COMMAND(EXT_CREATE_SRQ, create_srq, ext_create_srq_request, ext_create_response),
    RDMA_COMMAND(EXT_MODIFY_SRQ, modify_srq, ext_srq_request, mana_response),
    RDMA_COMMAND(EXT_DESTROY_SRQ, destroy_srq, ext_srq_request, mana_response),
    {0},
};
