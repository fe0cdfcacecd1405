/* Creates, resizes and destroys completion queues. */
#include "verbs/verbs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "extension/commands.h"

enum {
    TIMESTAMPS =
        IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
    CREATE_FLAGS = IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
};

static uint64_t cq_bytes(const struct context *context, uint32_t entries)
{
    /* MANA's PSN reports and errors take entries that yield no completion. */
    uint64_t wanted =
        context->extended ? entries : MIN(2ULL * entries, (uint64_t)context->limits.max_cqe);

    return round_up_to_power_of_two(MAX(wanted * CQE, MANA_RING_MIN_SIZE));
}

static uint32_t flags_of(const struct ibv_cq_init_attr_ex *attr)
{
    return attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
}

static int check_attributes(struct context *context, const struct ibv_cq_init_attr_ex *attr)
{
    struct ibv_context *base = &context->verbs.context;
    uint64_t fields = IBV_WC_STANDARD_FLAGS | (context->extended ? TIMESTAMPS : 0);

    if (attr->comp_mask & ~(uint32_t)(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
        return context_refuse(context, EINVAL, "CQ comp_mask %#x has unknown bits",
                              attr->comp_mask);
    if (attr->wc_flags & ~fields)
        return context_refuse(context, EOPNOTSUPP,
                              "wc_flags is %#" PRIx64 ", but the device has only %#" PRIx64,
                              attr->wc_flags, fields);
    if (flags_of(attr) &
        ~(uint32_t)(context->extended ? CREATE_FLAGS : IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
        return context_refuse(context, EOPNOTSUPP, "CQ flags %#x ask for what the device lacks",
                              attr->flags);
    if (attr->comp_vector >= (uint32_t)base->num_comp_vectors)
        return context_refuse(context, EINVAL, "comp_vector is %d, but the limit is %d",
                              (int)attr->comp_vector, base->num_comp_vectors - 1);
    if (attr->channel && attr->channel->context != base)
        return context_refuse(context, EINVAL, "the CQ's channel is another context's");
    if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
        (!attr->parent_domain || attr->parent_domain->context != base))
        return context_refuse(context, EINVAL, "the CQ's parent_domain is not its context's");
    return 0;
}

/* Starts reading the ring that a result describes, which `asked` entries were to fit. */
static int use_ring(struct context *context, struct cq *cq, const json_t *result, uint32_t asked)
{
    struct ring_spec queue;
    int error = context_find_queue(context, result, "queue", cq_bytes(context, asked),
                                   context->extended ? sizeof(*cq->trailer) : 0, &queue);

    if (error)
        return error;
    entry_ring_init(&cq->ring, queue.memory.base, queue.id, queue.size / CQE);
    cq->rung = cq->ring.next - 1;
    cq->trailer = context->extended ? (void *)(queue.memory.base + queue.size) : NULL;
    /* Not the ring's size, which is at least a page: programs size their other queues by this. */
    cq->base.cqe = (int)MIN(round_up_to_power_of_two(asked), (uint64_t)context->limits.max_cqe);
    return 0;
}

static struct ring_spec ring_of(const struct cq *cq)
{
    return (struct ring_spec){cq->ring.id, cq->ring.entries * CQE, .memory.base = cq->ring.base};
}

static int build(struct context *context, struct cq *cq, const struct ibv_cq_init_attr_ex *attr)
{
    uint32_t flags =
        (attr->wc_flags & TIMESTAMPS ? EXT_CQ_TIMESTAMPS : 0) |
        (flags_of(attr) & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN ? EXT_CQ_IGNORE_OVERRUN : 0);
    json_t *params =
        json_pack("{s:I,s:I,s:b,s:b}", "cqe", (json_int_t)attr->cqe, "bytes",
                  (json_int_t)cq_bytes(context, attr->cqe), "timestamps", flags & EXT_CQ_TIMESTAMPS,
                  "ignore_overrun", flags & EXT_CQ_IGNORE_OVERRUN);
    struct channel *channel = attr->channel ? channel_of(attr->channel) : NULL;
    SCOPED_REPLY(reply);

    if (channel)
        params = field_add(params, "channel", json_integer(channel->handle));
    int error = context_call(context, "cq.create", params, &reply);

    cq->base.handle = (uint32_t)field_number(reply.result, "cq");
    if (error || (error = use_ring(context, cq, reply.result, attr->cqe)))
        return error;
    struct cq_spec spec = {ring_of(cq), channel ? &channel->hosted.ring : NULL, cq->trailer, flags};

    with_engines (context)
        engine_cq_init(cq->hosted = &cq->in_engine, host->shared.engines[0], &spec);
    cq->doorbell =
        doorbell_of(context, MANA_DOORBELL_CQ, cq->hosted ? &cq->hosted->cq.queue : NULL);
    error = async_attach(context, &cq->source, SOURCE_CQ, cq->base.handle, &cq->base);
    return error || !channel ? error : channel_attach(cq);
}

static void initialise(struct context *context, struct cq *cq,
                       const struct ibv_cq_init_attr_ex *attr)
{
    cq->base.context = &context->verbs.context;
    cq->base.channel = attr->channel;
    cq->base.cq_context = attr->cq_context;
    iterator_install(&cq->base_ex);
    pthread_mutex_init(&cq->flush_lock, NULL);
    list_init(&cq->flushing);
    list_init(&cq->events.link);
    if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
        cq->parent = pd_of(attr->parent_domain);
        cq->parent->users++;
    }
    cq->lock.elided = cq->session.elided =
        (flags_of(attr) & IBV_CREATE_CQ_ATTR_SINGLE_THREADED) || (cq->parent && cq->parent->td);
}

static void release(struct context *context, struct cq *cq)
{
    if (cq->hosted)
        with_engines (context)
            engine_cq_close(cq->hosted);
    channel_detach(cq);
    async_detach(context, &cq->source);
    if (cq->parent)
        cq->parent->users--;
    context_free(context, cq);
}

struct ibv_cq_ex *cq_create_ex(struct ibv_context *base, struct ibv_cq_init_attr_ex *attr)
{
    struct context *context = context_of(base);
    int error = check_attributes(context, attr);
    struct cq *cq = error ? NULL : context_allocate(context, sizeof(*cq));

    if (!cq)
        return fail_with(error ? error : -ENOMEM);
    initialise(context, cq, attr);
    error = build(context, cq, attr);
    if (!error)
        return &cq->base_ex;
    context_destroy_handle(context, "cq", cq->base.handle);
    release(context, cq);
    return fail_with(error);
}

struct ibv_cq *cq_create(struct ibv_context *base, int entries, void *cq_context,
                         struct ibv_comp_channel *channel, int vector)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = (uint32_t)entries,
        .cq_context = cq_context,
        .channel = channel,
        .comp_vector = (uint32_t)vector,
    };

    return ibv_cq_ex_to_cq(cq_create_ex(base, &attr));
}

/* The signalled sends that have been posted and not yet polled from a locked CQ. */
static uint32_t sends_due(struct context *context, const struct cq *cq)
{
    const struct event_source *source;
    size_t cursor = 0;
    uint32_t due = 0;

    SCOPED_LOCK(&context->lock);
    while ((source = map_next(&context->sources[SOURCE_QP], &cursor))) {
        const struct work_queue *queue = &qp_of(source->object)->send;

        due += queue->cq == cq ? extended_signalled_sends(queue) : 0;
    }
    return due;
}

static int call_resize(struct context *context, struct cq *cq, uint32_t entries)
{
    json_t *params =
        json_pack("{s:I,s:I,s:I}", "cq", (json_int_t)cq->base.handle, "cqe", (json_int_t)entries,
                  "bytes", (json_int_t)cq_bytes(context, entries));
    SCOPED_REPLY(reply);
    int error = context_call(context, "cq.resize", params, &reply);

    return error ? error : use_ring(context, cq, reply.result, entries);
}

/* The daemon frees the old ring, so meanwhile the unpolled entries lie aside. Engines are held. */
static int resize_hosted(struct context *context, struct cq *cq, uint32_t entries)
{
    struct ring_spec ring = ring_of(cq);
    size_t bytes = ring.size + sizeof(*cq->trailer);
    void *aside = ring.memory.base = calloc(1, bytes);
    int error = aside ? -EOVERFLOW : -ENOMEM;

    if (aside && entry_ring_count(&cq->ring, CQE) <= entries &&
        !engine_cq_move(cq->hosted, &ring)) {
        error = call_resize(context, cq, entries);
        if (error) {
            memset(cq->ring.base, 0, bytes);
            cq->ring.next = cq->ring.entries;
        }
        ring = ring_of(cq);
        engine_cq_move(cq->hosted, &ring);
    }
    free(aside);
    return error;
}

int cq_resize(struct ibv_cq *base, int entries)
{
    struct context *context = context_of(base->context);
    struct cq *cq = cq_of(base);

    if (!context->extended)
        return as_errno(context_refuse(context, EOPNOTSUPP, "the device cannot resize a CQ"));
    lock_take(&cq->lock);
    channel_pause(cq, true);
    /* Counting sends keeps the answer from depending on how far the adapter has got with them. */
    uint32_t due = sends_due(context, cq), wanted = (uint32_t)entries;
    bool fits = wanted >= MAX(entry_ring_count(&cq->ring, CQE), MIN(due, (uint32_t)base->cqe));
    int error = fits && !cq->hosted ? call_resize(context, cq, wanted) : -EOVERFLOW;

    if (fits)
        with_engines (context)
            error = resize_hosted(context, cq, wanted);
    if (error == -EOVERFLOW)
        error = context_refuse(context, EINVAL,
                               "cqe is %u, but the CQ holds %u entries and awaits %u sends", wanted,
                               entry_ring_count(&cq->ring, CQE), due);
    channel_pause(cq, false);
    lock_release(&cq->lock);
    return as_errno(error);
}

int cq_moderate(struct ibv_cq *base, struct ibv_modify_cq_attr *attr)
{
    struct context *context = context_of(base->context);
    const struct ibv_moderate_cq *asked = &attr->moderate;

    if (attr->attr_mask != IBV_CQ_ATTR_MODERATE)
        return as_errno(context_refuse(context, EINVAL,
                                       "the CQ mask is %#x, but only moderation can change",
                                       attr->attr_mask));
    int error = context_call(context, "cq.moderate",
                             json_pack("{s:I,s:i,s:i}", "cq", (json_int_t)base->handle, "cq_count",
                                       asked->cq_count, "cq_period", asked->cq_period),
                             NULL);

    if (!error)
        with_engines (context)
            engine_cq_moderate(cq_of(base)->hosted, asked->cq_count, asked->cq_period);
    return as_errno(error);
}

int cq_destroy(struct ibv_cq *base)
{
    struct context *context = context_of(base->context);
    struct cq *cq = cq_of(base);

    if (cq->users)
        return as_errno(context_refuse(
            context, EBUSY, "cq %u is used by a queue pair, which has to go first", base->handle));
    /* No other thread may read the ring once the daemon can give its memory to another queue. */
    channel_pause(cq, true);
    int error = context_destroy_handle(context, "cq", base->handle);

    if (error) {
        channel_pause(cq, false);
        return as_errno(error);
    }
    release(context, cq);
    return 0;
}
