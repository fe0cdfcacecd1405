/* Destroying an object waits for its events to be acknowledged, which another thread may yet do. */
#include "library/events.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "library/findings.h"
#include "library/held.h"
#include "library/sites.h"
#include "library/verbs.h"

enum {
    OWN_PATIENCE_MS = 500, /* for an event that the destroying thread took itself */
    PATIENCE_MS = 20000,
    PAUSE_US = 1000,
};

struct taken_event {
    struct list link;
    struct ibv_async_event event;
    struct object about;
    struct site *taken;
    pthread_t taker;
};

/* NULL for an event of a port or device, which nothing waits for. */
static struct object *object_of(const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return record_of(event->element.qp);
    default:
        return NULL;
    }
}

int checked_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    int result = real.get_async_event(context, event);

    if (result)
        return result;
    LOCKED();
    struct object *object = object_of(event);
    enum ibv_event_type type = event->event_type;

    held_release_all();
    world.shakes++;
    if (!object)
        return 0;
    if (object->kind == OBJECT_QP && type != IBV_EVENT_COMM_EST && type != IBV_EVENT_SQ_DRAINED)
        ((struct qp *)object)->failed = true;
    struct taken_event *taken = must_allocate(sizeof(*taken));

    *taken = (struct taken_event){.event = *event, *object, site_here(), pthread_self()};
    list_append(&world.async_events, &taken->link);
    return 0;
}

static void drop(struct taken_event *taken)
{
    list_remove(&taken->link);
    free(taken);
}

void checked_ack_async_event(struct ibv_async_event *event)
{
    {
        LOCKED();
        list_for_each (taken, &world.async_events, struct taken_event, link) {
            if (taken->event.event_type == event->event_type &&
                taken->about.handle == event->element.qp) {
                drop(taken);
                break;
            }
        }
    }
    real.ack_async_event(event);
}

void checked_ack_cq_events(struct ibv_cq *verbs, unsigned count)
{
    {
        LOCKED();
        struct cq *cq = record_of(verbs);

        if (cq)
            cq->acknowledged += count;
    }
    real.ack_cq_events(verbs, count);
}

static void report_async(const struct taken_event *taken, const struct site *found)
{
    report(RULE_UNACKNOWLEDGED_EVENT, taken->taken, found,
           "asynchronous event %d of " OBJECT_FORMAT
           " was never acknowledged, and destroying that waits until it is",
           taken->event.event_type, OBJECT_WORDS(&taken->about));
}

static void report_cq(const struct cq *cq, const struct site *found)
{
    report(RULE_UNACKNOWLEDGED_EVENT, cq->event_taken, found,
           "%" PRIu64 " of the %" PRIu64
           " events of CQ %u were never acknowledged, and destroying it waits until they are",
           cq->events - cq->acknowledged, cq->events, cq->object.number);
}

static struct cq *cq_with_events(void *handle)
{
    struct cq *cq = record_of(handle);

    return cq && cq->object.kind == OBJECT_CQ && cq->events > cq->acknowledged ? cq : NULL;
}

/* Returns how long the object's events deserve to be waited for, or 0 if it has none. */
static uint64_t patience_ms(void *handle)
{
    LOCKED();
    const struct cq *cq = cq_with_events(handle);
    pthread_t self = pthread_self();
    uint64_t patience = !cq                                    ? 0
                        : pthread_equal(cq->event_taker, self) ? OWN_PATIENCE_MS
                                                               : PATIENCE_MS;

    list_for_each (taken, &world.async_events, struct taken_event, link) {
        if (taken->about.handle == handle)
            patience =
                MAX(patience, pthread_equal(taken->taker, self) ? OWN_PATIENCE_MS : PATIENCE_MS);
    }
    return patience;
}

void events_before_destroy(void *handle)
{
    uint64_t start = clock_now_ns(), patience;

    while ((patience = patience_ms(handle)) && clock_now_ns() - start < patience * NS_PER_MS)
        usleep(PAUSE_US);
    if (!patience)
        return;
    LOCKED();
    struct cq *cq = cq_with_events(handle);

    if (cq) {
        report_cq(cq, site_here());
        world.services->acknowledge_cq_events(handle, (unsigned)(cq->events - cq->acknowledged));
        cq->acknowledged = cq->events;
    }
    list_for_each_safe (taken, &world.async_events, struct taken_event, link) {
        if (taken->about.handle == handle) {
            report_async(taken, site_here());
            world.services->acknowledge_async_event(&taken->event);
            drop(taken);
        }
    }
}

/* A program may acknowledge in batches, and another thread may be about to. */
void events_at_end(struct context *context)
{
    list_for_each (object, &context->objects, struct object, link) {
        const struct cq *cq = cq_with_events(object->handle);

        if (cq && !cq->acknowledged &&
            (cq->events > 1 || pthread_equal(cq->event_taker, pthread_self())))
            report_cq(cq, NULL);
    }
    list_for_each_safe (taken, &world.async_events, struct taken_event, link) {
        if (taken->about.context != context)
            continue;
        if (pthread_equal(taken->taker, pthread_self()))
            report_async(taken, NULL);
        drop(taken);
    }
}
