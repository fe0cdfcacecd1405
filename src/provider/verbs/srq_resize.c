/* Resizes a shared receive queue while others post to it, fill it and poll it. */
#include "verbs/verbs.h"

/* A queue only ever moves to a larger ring. Made smaller, it keeps its ring and holds less. */
struct larger_queue {
    struct work_queue queue;
    uint32_t *free_tags; /* NULL if there is no need to move */
};

static json_t *describe(const struct srq *srq, uint32_t max_wr, const char *name, json_t *value)
{
    return json_pack("{s:I,s:I,s:o}", "srq", (json_int_t)srq->base.handle, "max_wr",
                     (json_int_t)max_wr, name, value);
}

static int prepare(struct srq *srq, uint32_t max_wr, const struct ring_shape *shape,
                   struct larger_queue *larger)
{
    struct context *context = context_of(srq->base.context);
    json_t *params = describe(srq, max_wr, "bytes", json_integer((json_int_t)ring_bytes(shape)));
    SCOPED_REPLY(reply);
    int error = context_call(context, "srq.reserve", params, &reply);

    if (error ||
        (error = arena_ring_open(context, &larger->queue, reply.result, "queue", shape, 0)))
        return error;
    larger->free_tags =
        context_allocate(context, (larger->queue.request_mask + 1) * sizeof(*larger->free_tags));
    return larger->free_tags ? 0 : -ENOMEM;
}

/* The receives that the device has yet to fetch are the newest of those outstanding. */
static void copy_entries(const struct work_queue *from, const struct work_queue *to)
{
    for (uint32_t age = work_queue_outstanding(from); age; age--) {
        uint32_t position = (from->cursor.count - age) << from->stride_shift;

        memcpy(to->ring + (position & to->ring_mask), from->ring + (position & from->ring_mask),
               1U << from->stride_shift);
    }
}

/* Every receive keeps its tag. Leaves what the queue had in `larger`, to be freed. */
static void exchange_records(struct srq *srq, struct larger_queue *larger)
{
    struct work_queue *queue = &srq->queue, *new = &larger->queue;
    const struct larger_queue old = {{.pd = queue->pd,
                                      .requests = queue->requests,
                                      .requests_from_program = queue->requests_from_program},
                                     srq->free_tags};

    lock_take(&srq->take_lock);
    memcpy(new->requests, queue->requests, (queue->request_mask + 1) * sizeof(*queue->requests));
    for (uint32_t tag = 0, at = queue->cursor.count; tag <= new->request_mask; tag++) {
        if (!new->requests[tag].signaled)
            larger->free_tags[at++ & new->request_mask] = tag;
    }
    queue->ring = new->ring;
    queue->ring_mask = new->ring_mask;
    queue->requests = new->requests;
    queue->request_mask = new->request_mask;
    queue->requests_from_program = new->requests_from_program;
    srq->free_tags = larger->free_tags;
    lock_release(&srq->take_lock);
    *larger = old;
}

/* No one posts meanwhile. Returns -EOVERFLOW if the queue holds more than `depth`. */
static int commit(struct srq *srq, json_t *params, uint32_t depth, struct larger_queue *larger)
{
    struct context *context = context_of(srq->base.context);
    struct work_queue *queue = &srq->queue;

    if (work_queue_outstanding(queue) > depth) {
        json_decref(params);
        return -EOVERFLOW;
    }
    if (larger->free_tags)
        copy_entries(queue, &larger->queue);
    struct host *host = context_lock_engines(context); /* the call frees the ring that they read */
    struct ring_spec ring = ring_for_engine(&larger->queue, true);
    int error = context_call(context, "srq.resize", params, NULL);

    if (!error && larger->free_tags)
        receive_queue_move(&srq->hosted, &ring);
    if (host)
        host_unlock(host);
    if (error)
        return error;
    if (larger->free_tags)
        exchange_records(srq, larger);
    queue->depth = depth;
    return 0;
}

int srq_resize(struct srq *srq, uint32_t max_wr, bool new_limit)
{
    struct context *context = context_of(srq->base.context);
    struct work_queue *queue = &srq->queue;
    struct ring_shape shape = ring_shape_for(max_wr, context->limits.max_srq_wr, queue->max_sge);
    struct larger_queue larger = {.queue.pd = queue->pd};

    shape.wqe_size = 1U << queue->stride_shift;
    int error = shape.depth > queue->request_mask + 1 ? prepare(srq, max_wr, &shape, &larger) : 0;

    if (!error) {
        json_t *params = describe(srq, max_wr, "new_limit", json_boolean(new_limit));

        params = field_add(params, "moves", json_boolean(larger.free_tags));
        lock_take(&queue->lock);
        error = commit(srq, params, shape.depth, &larger);
        lock_release(&queue->lock);
    }
    arena_ring_close(&larger.queue);
    context_free(context, larger.free_tags);
    if (error == -EOVERFLOW)
        return context_refuse(context, EINVAL, "max_wr is %u, but the SRQ holds more receives",
                              max_wr);
    return error;
}
