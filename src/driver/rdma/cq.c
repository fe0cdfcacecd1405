/* Completion queues, in MANA's own form or the extended one. */
#include "extension/commands.h"
#include "extension/cqe.h"
#include "gdma/command.h"
#include "gdma/region.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"
#include "rdma/checks.h"
#include "rdma/private.h"
#include "rdma/slabs.h"

static int check_size(const struct context *context, uint32_t cqe, uint32_t bytes,
                      struct refusal *why)
{
    int error = check_limit("cqe", cqe, 1, "max_cqe", context->limits.max_cqe, why);

    if (!error && bytes / sizeof(struct mana_cqe) < cqe)
        return refuse(why, -EINVAL, "bytes is %u, too few for %u entries", bytes, cqe);
    return error;
}

uint32_t cq_eq_id(const struct cq *cq)
{
    const struct context *context = cq->object.context;

    if (cq->channel && cq->channel->vector)
        return cq->channel->ring.id;
    return context->ethernet ? context->device->ethernet_completions.id
                             : context->device->completions.id;
}

static int create_native(struct cq *cq, uint64_t region, struct refusal *why)
{
    struct context *context = cq->object.context;
    struct device *device = context->device;
    struct mana_create_cq_request request = {
        .adapter = device->adapter,
        .region = region,
        .eq_id = cq_eq_id(cq),
        .doorbell = context->doorbell_page,
    };
    struct mana_create_cq_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_CREATE_CQ, &request, &response, why);

    if (!error) {
        cq->adapter_handle = response.handle;
        cq->ring.id = response.id;
    }
    return error;
}

static int create_extended(struct cq *cq, const struct cq_spec *spec, uint64_t region,
                           struct refusal *why)
{
    struct ext_create_cq_request request = {
        .region = region,
        .eq_id = cq->channel ? cq_eq_id(cq) : 0,
        .doorbell_page = cq->object.context->doorbell_page,
        .flags = (spec->timestamps ? EXT_CQ_TIMESTAMPS : 0) |
                 (spec->ignore_overrun ? EXT_CQ_IGNORE_OVERRUN : 0),
    };
    struct ext_create_response response;
    int error = GDMA_CALL(object_gdma(&cq->object), EXT_CREATE_CQ, &request, &response, why);

    if (!error) {
        cq->adapter_handle = response.handle;
        cq->ring.id = response.id;
    }
    return error;
}

static int build(struct cq *cq, const struct cq_spec *spec, struct refusal *why)
{
    struct context *context = cq->object.context;
    struct device *device = context->device;
    bool extended = device->capabilities.extended;
    uint64_t region;
    int error = ring_create(context, spec->bytes, extended ? sizeof(struct ext_cq_trailer) : 0,
                            &cq->memory, &cq->ring, &region, why);

    if (error)
        return error;
    error = extended ? create_extended(cq, spec, region, why) : create_native(cq, region, why);
    if (error) {
        region_destroy(&device->gdma, region);
        return error;
    }
    return object_index(&cq->object, &device->rdma->cqs, cq->ring.id, why);
}

int cq_create(struct context *context, const struct cq_spec *spec, struct cq **out,
              struct refusal *why)
{
    int error = check_size(context, spec->cqe, spec->bytes, why);

    if (!error && spec->timestamps)
        error = check_extended(context->device, "completion timestamps", why);
    if (error)
        return error;
    struct cq *cq = object_new(context, OBJECT_CQ, sizeof(*cq), why);

    if (!cq)
        return -ENOMEM;
    cq->cqe = spec->cqe;
    cq->channel = spec->channel;
    if (cq->channel)
        cq->channel->object.users++;
    error = context->ethernet ? raw_ring_allocate(context, spec->bytes, &cq->memory, &cq->ring, why)
                              : build(cq, spec, why);
    if (!error)
        *out = cq;
    return object_finish(&cq->object, error);
}

/* The program neither polls nor arms meanwhile. */
static int move_entries(struct cq *cq, uint64_t region, struct refusal *why)
{
    struct ext_resize_cq_request request = {.cq = cq->adapter_handle, .region = region};

    return GDMA_SEND(object_gdma(&cq->object), EXT_RESIZE_CQ, &request, why);
}

int cq_resize(struct cq *cq, uint32_t cqe, uint32_t bytes, struct refusal *why)
{
    struct context *context = cq->object.context;
    struct ring_memory spare = {0};
    struct ring ring = cq->ring;
    uint64_t region = 0;
    int error = check_extended(context->device, "way to resize a CQ", why);

    if (!error)
        error = check_size(context, cqe, bytes, why);
    if (!error)
        error =
            ring_create(context, bytes, sizeof(struct ext_cq_trailer), &spare, &ring, &region, why);
    if (!error)
        error = move_entries(cq, region, why);
    if (error == -EINVAL && region)
        refusal_set(why, "cqe is %u, and the CQ holds more entries than that", cqe);
    if (error) {
        region_destroy(&context->device->gdma, region);
    } else {
        struct ring_memory old = cq->memory;

        cq->memory = spare;
        cq->ring = ring;
        cq->cqe = cqe;
        spare = old;
    }
    slabs_give(context, &spare);
    return error;
}

int cq_moderate(struct cq *cq, uint16_t count, uint16_t period_us, struct refusal *why)
{
    struct ext_moderate_cq_request request = {
        .cq = cq->adapter_handle, .count = count, .period_us = period_us};
    int error = check_extended(cq->object.context->device, "CQ moderation", why);

    if (error || (error = GDMA_SEND(object_gdma(&cq->object), EXT_MODERATE_CQ, &request, why)))
        return error;
    cq->moderation_count = count;
    cq->moderation_us = period_us;
    return 0;
}

void cq_release(struct object *object)
{
    struct cq *cq = (struct cq *)object;
    struct device *device = object->context->device;
    struct mana_destroy_request request = {.adapter = device->adapter,
                                           .handle = cq->adapter_handle};

    object_unindex(object, &device->rdma->cqs, cq->ring.id);
    if (cq->adapter_handle)
        GDMA_DESTROY(&device->gdma, MANA_CMD_DESTROY_CQ, &request);
    slabs_give(object->context, &cq->memory);
    if (cq->channel)
        cq->channel->object.users--;
}
