/* Shared receive queues. */
#include "extension/commands.h"
#include "gdma/command.h"
#include "gdma/region.h"
#include "rdma/checks.h"
#include "rdma/private.h"
#include "rdma/slabs.h"

#include <string.h>

static int check_spec(const struct context *context, const struct srq_spec *spec,
                      struct refusal *why)
{
    const struct device_capabilities *limits = &context->limits;
    int error = check_extended(context->device, "shared receive queues", why);

    if (!error)
        error = check_limit("max_wr", spec->max_wr, 1, "max_srq_wr", limits->max_srq_wr, why);
    if (!error)
        error = check_limit("max_sge", spec->max_sge, 0, "max_srq_sge", limits->max_recv_sge, why);
    return error;
}

static int build(struct srq *srq, const struct srq_spec *spec, struct refusal *why)
{
    struct context *context = srq->object.context;
    struct device *device = context->device;
    struct ext_create_srq_request request = {
        .pd = spec->pd->adapter_handle,
        .stride = spec->stride,
        .doorbell_page = context->doorbell_page,
    };
    struct ext_create_response response;
    int error =
        ring_create(context, spec->bytes, 0, &srq->memory, &srq->ring, &request.region, why);

    if (!error)
        error = GDMA_CALL(&device->gdma, EXT_CREATE_SRQ, &request, &response, why);
    if (error) {
        region_destroy(&device->gdma, request.region);
        return error;
    }
    srq->adapter_handle = response.handle;
    srq->ring.id = response.id;
    return object_index(&srq->object, &device->rdma->srqs, response.id, why);
}

int srq_create(const struct srq_spec *spec, struct srq **out, struct refusal *why)
{
    struct context *context = spec->pd->object.context;
    int error = check_spec(context, spec, why);

    if (error)
        return error;
    struct srq *srq = object_new(context, OBJECT_SRQ, sizeof(*srq), why);

    if (!srq)
        return -ENOMEM;
    srq->pd = spec->pd;
    srq->pd->object.users++;
    srq->max_wr = spec->max_wr;
    srq->max_sge = spec->max_sge;
    error = build(srq, spec, why);
    if (!error)
        *out = srq;
    return object_finish(&srq->object, error);
}

int srq_set_limit(struct srq *srq, uint32_t limit, struct refusal *why)
{
    struct ext_srq_request request = {.srq = srq->adapter_handle, .limit = limit};
    uint32_t before = srq->limit;
    int error = check_limit("srq_limit", limit, 0, "the queue's max_wr", srq->max_wr, why);

    if (error)
        return error;
    /* Set first: the event that clears it may come before the reply. */
    srq->limit = limit;
    error = GDMA_SEND(object_gdma(&srq->object), EXT_MODIFY_SRQ, &request, why);
    if (error)
        srq->limit = before;
    return error;
}

static void drop_reserved(struct srq *srq)
{
    region_destroy(object_gdma(&srq->object), srq->reserved.region);
    slabs_give(srq->object.context, &srq->reserved.memory);
    memset(&srq->reserved, 0, sizeof(srq->reserved));
}

static int check_depth(const struct srq *srq, uint32_t max_wr, struct refusal *why)
{
    return check_limit("max_wr", max_wr, 1, "max_srq_wr", srq->object.context->limits.max_srq_wr,
                       why);
}

int srq_reserve(struct srq *srq, uint32_t max_wr, uint32_t bytes, struct refusal *why)
{
    int error = check_depth(srq, max_wr, why);

    drop_reserved(srq);
    srq->reserved.ring.id = srq->ring.id;
    if (!error)
        error = ring_create(srq->object.context, bytes, 0, &srq->reserved.memory,
                            &srq->reserved.ring, &srq->reserved.region, why);
    if (error)
        drop_reserved(srq);
    return error;
}

static int move(struct srq *srq, struct refusal *why)
{
    struct ext_resize_srq_request request = {.srq = srq->adapter_handle,
                                             .region = srq->reserved.region};
    struct ring_memory old = srq->memory;
    int error = request.region ? GDMA_SEND(object_gdma(&srq->object), EXT_RESIZE_SRQ, &request, why)
                               : refuse(why, -EINVAL, "no ring is reserved: call srq.reserve");

    if (error)
        return error;
    srq->memory = srq->reserved.memory;
    srq->ring = srq->reserved.ring;
    srq->reserved.memory = old;
    srq->reserved.region = 0;
    return 0;
}

int srq_resize(struct srq *srq, uint32_t max_wr, bool moves, bool new_limit, struct refusal *why)
{
    int error = check_depth(srq, max_wr, why);

    if (!error && !new_limit)
        error = check_limit("the queue's srq_limit", srq->limit, 0, "max_wr", max_wr, why);
    if (!error && moves)
        error = move(srq, why);
    if (!error)
        srq->max_wr = max_wr;
    drop_reserved(srq);
    return error;
}

void srq_release(struct object *object)
{
    struct srq *srq = (struct srq *)object;
    struct device *device = object->context->device;
    struct ext_srq_request request = {.srq = srq->adapter_handle};

    object_unindex(object, &device->rdma->srqs, srq->ring.id);
    if (srq->adapter_handle)
        GDMA_DESTROY(&device->gdma, EXT_DESTROY_SRQ, &request);
    drop_reserved(srq);
    slabs_give(object->context, &srq->memory);
    srq->pd->object.users--;
}
