/* Creates, arms, queries and destroys shared receive queues. */

#include "verbs/verbs.h"

static int adopt(struct context *context, struct srq *srq, const json_t *result,
                 const struct ring_shape *shape)
{
    int error = arena_ring_open(context, &srq->queue, result, "queue", shape, 0);

    if (error)
        return error;
    uint32_t tags = srq->queue.request_mask + 1;

    srq->free_tags = context_allocate(context, tags * sizeof(*srq->free_tags));
    if (!srq->free_tags)
        return -ENOMEM;
    for (uint32_t tag = 0; tag < tags; tag++)
        srq->free_tags[tag] = tag;
    srq->queue.lock.elided = srq->take_lock.elided = pd_of(srq->base.pd)->td != NULL;
    struct ring_spec ring = ring_for_engine(&srq->queue, true);

    with_engines (context)
        receive_queue_init(&srq->hosted, host->shared.engines[0], srq->base.pd->handle, &ring);
    srq->queue.doorbell = doorbell_of(
        context, MANA_DOORBELL_RQ, host_is_used(&context->host) ? &srq->hosted.ring.queue : NULL);
    return async_attach(context, &srq->source, SOURCE_SRQ, srq->base.handle, &srq->base);
}

static void release(struct context *context, struct srq *srq)
{
    async_detach(context, &srq->source);

    arena_ring_close(&srq->queue);
    pd_of(srq->base.pd)->users--;
    context_free(context, srq->free_tags);
    context_free(context, srq);
}

struct ibv_srq *srq_create(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
    struct context *context = context_of(pd->context);
    struct ibv_srq_attr *attr = &init->attr;
    struct ring_shape shape =
        ring_shape_for(attr->max_wr, context->limits.max_srq_wr, attr->max_sge);
    SCOPED_REPLY(reply);

    shape.wqe_size = extended_format.receive_size(shape.max_sge);
    json_t *params =
        json_pack("{s:I,s:I,s:I,s:I,s:i}", "pd", (json_int_t)pd->handle, "max_wr",
                  (json_int_t)attr->max_wr, "max_sge", (json_int_t)attr->max_sge, "bytes",
                  (json_int_t)ring_bytes(&shape), "stride", (int)shape.wqe_size);
    struct srq *srq = context_create(context, sizeof(*srq), "srq.create", params, &reply);

    if (!srq)
        return NULL;
    srq->base = (struct ibv_srq){pd->context, init->srq_context, pd,
                                 .handle = (uint32_t)field_number(reply.result, "srq")};
    srq->queue.pd = pd_of(pd);
    srq->queue.pd->users++;
    int error = adopt(context, srq, reply.result, &shape);

    if (!error) {
        attr->max_wr = shape.depth;
        attr->max_sge = shape.max_sge;
        return &srq->base;
    }
    context_destroy_handle(context, "srq", srq->base.handle);
    release(context, srq);
    return fail_with(error);
}

static int set_limit(struct srq *srq, uint32_t limit)
{
    struct context *context = context_of(srq->base.context);
    int error = context_call(
        context, "srq.modify",
        json_pack("{s:I,s:I}", "srq", (json_int_t)srq->base.handle, "srq_limit", (json_int_t)limit),
        NULL);

    if (!error)
        with_engines (context)
            srq->hosted.limit = limit;
    return error;
}

int srq_modify(struct ibv_srq *base, struct ibv_srq_attr *attr, int mask)
{
    struct context *context = context_of(base->context);
    struct srq *srq = srq_of(base);
    bool resizes = mask & IBV_SRQ_MAX_WR, arms = mask & IBV_SRQ_LIMIT;

    if (context->disowned)
        return as_errno(-EPERM);
    if (mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
        return as_errno(context_refuse(context, EINVAL, "the SRQ mask %#x has unknown bits", mask));
    if (resizes && arms && attr->srq_limit > attr->max_wr)
        return as_errno(context_refuse(context, EINVAL, "srq_limit is %u, over max_wr of %u",
                                       attr->srq_limit, attr->max_wr));
    SCOPED_LOCK(&base->mutex);
    int error = resizes ? srq_resize(srq, attr->max_wr, arms) : 0;

    if (!error && resizes)
        attr->max_wr = srq->queue.depth;
    return as_errno(error || !arms ? error : set_limit(srq, attr->srq_limit));
}

int srq_query(struct ibv_srq *base, struct ibv_srq_attr *attr)
{
    const struct work_queue *queue = &srq_of(base)->queue;
    SCOPED_REPLY(reply);
    int error = context_call(context_of(base->context), "srq.query",
                             json_pack("{s:I}", "srq", (json_int_t)base->handle), &reply);

    if (!error)
        *attr = (struct ibv_srq_attr){queue->depth, queue->max_sge,
                                      (uint32_t)field_number(reply.result, "srq_limit")};
    return as_errno(error);
}

int srq_destroy(struct ibv_srq *base)
{
    struct context *context = context_of(base->context);
    struct srq *srq = srq_of(base);
    int error = srq->xrc ? qp_destroy(srq->xrc) : 0;

    if (error)
        return error;
    srq->xrc = NULL;
    error = srq->users ? context_refuse(context, EBUSY,
                                        "srq %u is used by a queue pair, which has to go first",
                                        base->handle)
                       : context_destroy_handle(context, "srq", base->handle);

    if (!error)
        release(context, srq);
    return as_errno(error);
}
