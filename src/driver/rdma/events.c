/* Follows each device: passes its events to their owners, and releases all they hold when it stops.
 */
#include "base/log.h"
#include "extension/event.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"
#include "rdma/event_socket.h"
#include "rdma/faults.h"
#include "rdma/private.h"

#include <stdlib.h>

/* The object may have been destroyed since. */
static void raise_event(const struct object *object, uint32_t type)
{
    if (object)
        event_socket_send(object->context->events, type, object->handle);
}

static void on_srq_limit(struct srq *srq)
{
    if (!srq)
        return;
    srq->limit = 0;
    raise_event(&srq->object, IBV_EVENT_SRQ_LIMIT_REACHED);
}

static bool on_extended_event(struct device *device, uint32_t event, uint32_t number)
{
    switch (event) {
    case EXT_EVENT_CQ_OVERRUN:
        raise_event(map_get(&device->rdma->cqs, number), IBV_EVENT_CQ_ERR);
        return true;
    case EXT_EVENT_QP_FATAL:
    case EXT_EVENT_QP_INVALID_REQUEST:
    case EXT_EVENT_QP_ACCESS_ERROR:
    case EXT_EVENT_ESTABLISHED:
    case EXT_EVENT_SQ_DRAINED:
    case EXT_EVENT_LAST_WQE:
        qp_raise_event(map_get(&device->qps, number), event);
        return true;
    case EXT_EVENT_SRQ_LIMIT:
        on_srq_limit(map_get(&device->rdma->srqs, number));
        return true;
    case EXT_EVENT_FAULTS:
        faults_collect_soon(device);
        return true;
    default:
        return false;
    }
}

static void on_qp_fatal(struct qp *qp)
{
    if (!qp)
        return;
    faults_note_fatal_event(qp);
    raise_event(&qp->object, IBV_EVENT_QP_FATAL);
}

static void on_adapter_event(UNUSED void *arg, struct device *device, const void *entry)
{
    const struct mana_eqe *eqe = entry;
    uint32_t type = MANA_GET(MANA_EQE_TYPE, eqe->info);

    if (!device->rdma)
        return;
    if (type == MANA_EQE_COMPLETION) {
        channel_relay(map_get(&device->rdma->cqs, MANA_GET(MANA_EQE_CQ_ID, eqe->data[0])));
    } else if (type == MANA_EQE_QP_FATAL) {
        /* The low bits say which of the queue pair's RQs it names. */
        on_qp_fatal(map_get(&device->qps, align_down(eqe->data[0], MANA_QP_ID_BLOCK)));
    } else if (type != EXT_EQE_EVENT || !device->capabilities.extended ||
               !on_extended_event(device, eqe->data[0], eqe->data[1])) {
        device->counters.gdma.impossible_entries++;
        log_warning("%s: unknown event of type %u with data %#x", device->name, type, eqe->data[0]);
    }
}

static void on_completion_events_lost(UNUSED void *arg, struct device *device)
{
    size_t cursor = 0;

    for (struct cq *cq; device->rdma && (cq = map_next(&device->rdma->cqs, &cursor));)
        channel_relay(cq);
}

static void on_port_event(UNUSED void *arg, struct device *device, int type)
{
    list_for_each (context, &device->contexts, struct context, link)
        if (!context->ethernet)
            event_socket_send(context->events, (uint32_t)type, 1);
}

static int on_started(UNUSED void *arg, struct device *device, struct refusal *why)
{
    device->rdma = calloc(1, sizeof(*device->rdma));
    if (!device->rdma)
        return refuse_no_memory(why);
    if (bus_info(device->gdma.bus)->client_maps)
        raw_files_write(device);
    return 0;
}

/*
 * A program hears that its device has stopped when its event socket closes, and may then reuse its
 * buffers. After a reset that is at once. Otherwise its objects have to be destroyed first.
 */
static void tell_programs(struct device *device, bool ethernet)
{
    struct refusal sentence;
    bool was_reset = device->gdma.broken;

    if (was_reset)
        task_wait(&device->gdma.quiet);
    refusal_set(&sentence, "%s stopped, and every object on it was lost: %s", device->name,
                device->failure.text);
    list_for_each (context, &device->contexts, struct context, link) {
        if (context->ethernet != ethernet)
            continue;
        context_explain(context, context->device, "device", 0, NULL, sentence.text);
        context->evicted = true;
        if (was_reset) {
            event_socket_close(context->events);
            context->events = NULL;
        }
    }
}

static struct context *first_context(struct device *device, bool ethernet)
{
    list_for_each (context, &device->contexts, struct context, link)
        if (context->ethernet == ethernet)
            return context;
    return NULL;
}

static void close_contexts(struct device *device, bool ethernet)
{
    tell_programs(device, ethernet);
    for (struct context *context; (context = first_context(device, ethernet));) {
        context->references++;
        task_lock(&context->lock);
        context_close(context);
        task_unlock(&context->lock);
        context_put(context);
    }
}

static void on_rdma_stopping(UNUSED void *arg, struct device *device)
{
    close_contexts(device, false);
}

static void on_stopping(UNUSED void *arg, struct device *device)
{
    if (bus_info(device->gdma.bus)->client_maps)
        raw_files_remove(device);
    close_contexts(device, true);
    map_clear(&device->rdma->cqs);
    map_clear(&device->rdma->srqs);
    map_clear(&device->rdma->dying_qps);
    free(device->rdma);
    device->rdma = NULL;
}

static struct device_observer function_observer = {
    .of_function = true,
    .started = on_started,
    .stopping = on_stopping,
    .adapter_event = on_adapter_event,
    .completion_events_lost = on_completion_events_lost,
    .link = {&function_observer.link, &function_observer.link},
};

static struct device_observer rdma_observer = {
    .stopping = on_rdma_stopping,
    .port_event = on_port_event,
    .link = {&rdma_observer.link, &rdma_observer.link},
};

void rdma_observe_devices(void)
{
    devices_observe(&function_observer);
    devices_observe(&rdma_observer);
}

void rdma_ignore_devices(void)
{
    list_remove(&function_observer.link);
    list_remove(&rdma_observer.link);
}
