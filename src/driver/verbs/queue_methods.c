/* The methods for completion channels, CQs and shared receive queues. */
#include "verbs/request.h"

static json_t *queue_json(const struct object *object, const struct ring *ring)
{
    return json_pack("{sI so}", object_kind_name(object->kind), (json_int_t)object->handle, "queue",
                     ring_json(ring));
}

int serve_channel_create(struct verb_request *request)
{
    uint64_t page = gdma_doorbell_offset(&request->context->device->gdma,
                                         context_gdma_device(request->context)->doorbell_page);
    struct channel *channel;
    int error = channel_create(request->context, &channel, &request->why);

    if (error)
        return error;
    request->fds[request->fd_count++] = channel->fd;
    return request_answer_created(
        request, &channel->object,
        json_pack("{sI so sb sI s[s]}", "channel", (json_int_t)channel->object.handle, "queue",
                  ring_json(&channel->ring), "relayed", !channel->vector, "doorbell_offset",
                  (json_int_t)page, "descriptors", "interrupt"));
}

int serve_cq_create(struct verb_request *request)
{
    struct cq_spec spec;
    struct cq *cq;

    spec.cqe = param_u32(request->params, "cqe");
    spec.bytes = param_u32(request->params, "bytes");
    spec.channel = request_optional_object(request, "channel", OBJECT_CHANNEL);
    spec.timestamps = param_flag(request->params, "timestamps");
    spec.ignore_overrun = param_flag(request->params, "ignore_overrun");
    int error = request_check(request);

    if (!error)
        error = cq_create(request->context, &spec, &cq, &request->why);
    return error ? error
                 : request_answer_created(request, &cq->object, queue_json(&cq->object, &cq->ring));
}

int serve_cq_resize(struct verb_request *request)
{
    struct cq *cq = request_object(request, "cq", OBJECT_CQ);
    uint32_t cqe = param_u32(request->params, "cqe");
    uint32_t bytes = param_u32(request->params, "bytes");
    int error = request_check(request);

    if (!error)
        error = cq_resize(cq, cqe, bytes, &request->why);
    return error ? error : request_answer(request, queue_json(&cq->object, &cq->ring));
}

int serve_cq_moderate(struct verb_request *request)
{
    struct cq *cq = request_object(request, "cq", OBJECT_CQ);
    uint16_t count = param_u16(request->params, "cq_count");
    uint16_t period_us = param_u16(request->params, "cq_period");
    int error = request_check(request);

    return error ? error : cq_moderate(cq, count, period_us, &request->why);
}

int serve_srq_create(struct verb_request *request)
{
    struct srq_spec spec;
    struct srq *srq;

    spec.pd = request_object(request, "pd", OBJECT_PD);
    spec.max_wr = param_u32(request->params, "max_wr");
    spec.max_sge = param_u32(request->params, "max_sge");
    spec.bytes = param_u32(request->params, "bytes");
    spec.stride = param_u32_or(request->params, "stride", 0);
    int error = request_check(request);

    if (!error)
        error = srq_create(&spec, &srq, &request->why);
    return error ? error
                 : request_answer_created(request, &srq->object,
                                          queue_json(&srq->object, &srq->ring));
}

int serve_srq_modify(struct verb_request *request)
{
    struct srq *srq = request_object(request, "srq", OBJECT_SRQ);
    uint32_t limit = param_u32(request->params, "srq_limit");
    int error = request_check(request);

    return error ? error : srq_set_limit(srq, limit, &request->why);
}

int serve_srq_reserve(struct verb_request *request)
{
    struct srq *srq = request_object(request, "srq", OBJECT_SRQ);
    uint32_t max_wr = param_u32(request->params, "max_wr");
    uint32_t bytes = param_u32(request->params, "bytes");
    int error = request_check(request);

    if (!error)
        error = srq_reserve(srq, max_wr, bytes, &request->why);
    return error ? error : request_answer(request, queue_json(&srq->object, &srq->reserved.ring));
}

int serve_srq_resize(struct verb_request *request)
{
    struct srq *srq = request_object(request, "srq", OBJECT_SRQ);
    uint32_t max_wr = param_u32(request->params, "max_wr");
    bool moves = param_flag(request->params, "moves");
    bool new_limit = param_flag(request->params, "new_limit");
    int error = request_check(request);

    if (error)
        return error;
    gdma_eq_drain(&request->context->device->events); /* the limit may just have been reached */
    return srq_resize(srq, max_wr, moves, new_limit, &request->why);
}

int serve_srq_query(struct verb_request *request)
{
    struct srq *srq = request_object(request, "srq", OBJECT_SRQ);
    int error = request_check(request);

    if (error)
        return error;
    /* The event that disarms it may be on its EQ with the interrupt still to come. */
    gdma_eq_drain(&request->context->device->events);
    return request_answer(request, json_pack("{sI}", "srq_limit", (json_int_t)srq->limit));
}
