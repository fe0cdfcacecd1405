/* The queue behind a context's async_fd. */
#include "context/async.h"

#include <stdlib.h>

#include "base/log.h"
#include "host/readiness.h"

struct queued_event {
    struct list link;        /* in the context's queue */
    struct list source_link; /* among its source's */
    struct event_source *source;
    struct ibv_async_event event;
};

enum source_kind async_kind(uint32_t type)
{
    switch (type) {
    case IBV_EVENT_CQ_ERR:
        return SOURCE_CQ;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        return SOURCE_QP;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return SOURCE_SRQ;
    default:
        return SOURCE_KINDS;
    }
}

static void drop(struct queued_event *queued)
{
    list_remove(&queued->link);
    list_remove(&queued->source_link);
    free(queued);
}

int async_attach(struct context *context, struct event_source *source, enum source_kind kind,
                 uint32_t handle, void *object)
{
    *source = (struct event_source){.object = object, .kind = kind, .handle = handle};
    list_init(&source->events);
    SCOPED_LOCK(&context->lock);
    /* Another thread may be between the daemon's destroy of this handle and its own detach. */
    map_remove(&context->sources[kind], handle);
    return map_add(&context->sources[kind], handle, source);
}

void async_detach(struct context *context, struct event_source *source)
{
    struct map *sources = &context->sources[source->kind];

    if (!source->object)
        return;
    SCOPED_LOCK(&context->lock);
    if (map_get(sources, source->handle) == source)
        map_remove(sources, source->handle);
    bool had_events = !list_is_empty(&source->events);

    list_for_each_safe (queued, &source->events, struct queued_event, source_link)
        drop(queued);
    if (had_events && list_is_empty(&context->events))
        readiness_clear(&context->async);
    while (source->holds)
        pthread_cond_wait(&context->acknowledged, &context->lock);
}

void async_raise(struct context *context, uint32_t type, uint32_t element)
{
    struct queued_event *queued = context->disowned ? NULL : calloc(1, sizeof(*queued));
    enum source_kind kind = async_kind(type);

    if (!queued) {
        log_error("lost an asynchronous event of type %u", type);
        return;
    }
    queued->event.event_type = (enum ibv_event_type)type;
    list_init(&queued->source_link);
    SCOPED_LOCK(&context->lock);
    list_append(&context->events, &queued->link);
    if (kind == SOURCE_KINDS) {
        queued->event.element.port_num = (int)element;
    } else if ((queued->source = map_get(&context->sources[kind], element))) {
        queued->event.element.cq = queued->source->object; /* as good as .qp or .srq */
        list_append(&queued->source->events, &queued->source_link);
    } else {
        drop(queued);
    }
    if (!list_is_empty(&context->events))
        readiness_set(&context->async);
}

static bool take(struct context *context, struct ibv_async_event *event)
{
    SCOPED_LOCK(&context->lock);
    struct queued_event *queued = list_first(&context->events, struct queued_event, link);
    bool found = queued != NULL;

    if (found) {
        *event = queued->event;
        if (queued->source)
            queued->source->holds++;
        drop(queued);
    }
    if (list_is_empty(&context->events))
        readiness_clear(&context->async);
    else
        readiness_set(&context->async);
    return found;
}

int async_get(struct ibv_context *base, struct ibv_async_event *event)
{
    if (context_of(base)->disowned)
        return as_minus_one(-EPERM);
    do {
        if (!readiness_wait(&context_of(base)->async))
            return -1;
    } while (!take(context_of(base), event));
    return 0;
}

void async_release(struct context *context, struct event_source *source)
{
    SCOPED_LOCK(&context->lock);
    if (source->holds && --source->holds == 0)
        pthread_cond_broadcast(&context->acknowledged);
}

struct ibv_device *async_device(const struct ibv_async_event *event)
{
    /* All three kinds of object start with their context. */
    return async_kind(event->event_type) == SOURCE_KINDS ? NULL
                                                         : event->element.cq->context->device;
}

void async_clear(struct context *context)
{
    list_for_each_safe (queued, &context->events, struct queued_event, link)
        free(queued);
    for (size_t kind = 0; kind < SOURCE_KINDS; kind++)
        map_clear(&context->sources[kind]);
}
