/*
 * Each context's watching thread. It relays the daemon's events, makes the calls that a poller must
 * not wait for, and winds the context down when the daemon or the device dies.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/futex.h"
#include "base/log.h"
#include "base/scheduler.h"
#include "base/thread.h"
#include "contract/event.h"
#include "host/notices.h"
#include "host/readiness.h"
#include "verbs/verbs.h"

enum {
    FINISH_SECONDS = 2,
    RETRY_MS = 10,
};

static void report_entries(struct context *context)
{
    struct watch *watch = &context->watch;
    char message[sizeof(watch->rejection)];

    pthread_mutex_lock(&context->lock);
    json_int_t count = (json_int_t)watch->rejected_entries;

    watch->rejected_entries = 0;
    memcpy(message, watch->rejection, sizeof(message));
    pthread_mutex_unlock(&context->lock);
    if (!count)
        return;
    log_error("%s", message);
    context_call(
        context, "context.report",
        json_pack("{s:s,s:s,s:I}", "kind", "impossible_entry", "message", message, "count", count),
        NULL);
}

static void report_refusals(struct context *context)
{
    struct watch *watch = &context->watch;

    pthread_mutex_lock(&context->lock);
    unsigned int count = watch->refusal_count;

    pthread_mutex_unlock(&context->lock);
    while (watch->refusals_told < count) {
        const char *message = watch->refusals[watch->refusals_told++];

        log_warning("%s", message);
        context_call(context, "context.report",
                     json_pack("{s:s,s:s}", "kind", "refusal", "message", message), NULL);
    }
}

static void fail_qps(struct context *context)
{
    for (;;) {
        pthread_mutex_lock(&context->lock);
        struct qp *qp = list_first(&context->watch.failed_qps, struct qp, failed_link);

        if (qp)
            qp->source.holds++;
        pthread_mutex_unlock(&context->lock);
        if (!qp)
            return;
        pthread_mutex_lock(&qp->base.mutex);
        qp_settle_failure(qp);
        pthread_mutex_unlock(&qp->base.mutex);
        async_release(context, &qp->source);
    }
}

static void relay(struct context *context, const struct contract_event *event)
{
    if (event->type == IBV_EVENT_QP_FATAL && !context->extended) {
        pthread_mutex_lock(&context->lock);
        struct event_source *source = map_get(&context->sources[SOURCE_QP], event->element);

        if (source)
            poll_queue_failure(context, qp_of(source->object));
        pthread_mutex_unlock(&context->lock);
    }
    /* That one is raised at the end of the stream, when the queues can be flushed. */
    if (event->type != IBV_EVENT_DEVICE_FATAL)
        async_raise(context, event->type, event->element);
}

/* Returns false at the end of the stream. */
static bool relay_events(struct context *context)
{
    struct contract_event event;
    ssize_t size;

    while ((size = recv(held_fd(&context->watch.events), &event, sizeof(event), MSG_DONTWAIT)) >
           0) {
        if (size == sizeof(event))
            relay(context, &event);
    }
    return size < 0 && errno == EAGAIN;
}

/* Whether the program has closed one that it cannot work without. The daemon sees to the socket. */
static bool lacks_descriptor(const struct context *context)
{
    const struct held *firmware = &context->host.socket, *inlets = &context->host.inlets;

    return held_fd(&context->watch.events) < 0 || held_fd(&context->watch.nudge) < 0 ||
           (held_is_set(firmware) && held_fd(firmware) < 0) ||
           (held_is_set(inlets) && held_fd(inlets) < 0);
}

static void wind_down(struct context *context)
{
    /* The device must have let go of the program's memory before anything is flushed. */
    if (lacks_descriptor(context)) {
        SCOPED_LOCK(&context->call_lock);
        connection_call(&context->connection, "context.close", json_object(), NULL);
        connection_close(&context->connection);
    }
    log_error("%s has gone", context->verbs.context.device->name);
    context->dead = true;
    host_stop(&context->host);
    /* A function is reset only when nobody holds it. The number stays taken, for other threads. */
    context_disconnect_doorbells(context);
    if (dup3(held_fd(&context->watch.nudge), held_fd(&context->iommu), O_CLOEXEC) < 0)
        held_close(&context->iommu);
    pthread_mutex_lock(&context->lock);
    flush_context(context);
    list_for_each (channel, &context->channels, struct channel, link)
        channel_hang_up(channel);
    pthread_mutex_unlock(&context->lock);
    async_raise(context, IBV_EVENT_DEVICE_FATAL, 0);
}

static void *run_watch(void *argument)
{
    struct context *context = argument;
    struct watch *watch = &context->watch;

    bool hosts = host_is_used(&context->host), stopping = false, hears_firmware = hosts;

    scheduler_ask_for_short_slices();

    while (!stopping) {
        const struct host *host = &context->host;
        struct pollfd fds[] = {
            {held_is_set(&host->inlets) ? host->inlets.number : -1, POLLIN, 0},
            {watch->events.number, POLLIN, 0},
            {watch->nudge.number, POLLIN, 0},
            {hears_firmware ? host->socket.number : -1, POLLIN, 0},
        };
        int ready = poll(fds, ARRAY_SIZE(fds), hears_firmware == hosts ? HELD_POLL_MS : RETRY_MS);

        if (fds[0].revents)
            host_serve_inlets(&context->host);
        if (ready == 1 && fds[0].revents && held_fd(&host->inlets) >= 0)
            continue;
        hears_firmware = hosts && notices_receive(&context->host);
        readiness_clear(&watch->nudge);
        stopping = watch->stopping;
        uint32_t nudges = watch->nudges;

        if (!relay_events(context) || lacks_descriptor(context)) {
            wind_down(context);
            break;
        }
        fail_qps(context);
        report_entries(context);
        report_refusals(context);
        watch->served = nudges;
        futex_wake(&watch->served);
    }
    futex_wake(&watch->served);
    return NULL;
}

int watch_start(struct context *context, int events_fd)
{
    struct watch *watch = &context->watch;
    int error = held_adopt(&watch->events, events_fd);

    if (!error)
        error = held_open_eventfd(&watch->nudge);
    return error ? error : thread_start(&watch->thread, "rnic-watch", run_watch, context);
}

void watch_finish(struct context *context)
{
    struct watch *watch = &context->watch;
    uint64_t deadline = clock_now_ns() + FINISH_SECONDS * NS_PER_S;
    uint32_t asked = watch->nudges;
    uint32_t served;
    uint64_t now;

    while ((int32_t)(asked - (served = watch->served)) > 0 && !context->dead &&
           (now = clock_now_ns()) < deadline)
        futex_wait(&watch->served, served, deadline - now);
}

void watch_stop(struct context *context)
{
    context->watch.stopping = true;
    readiness_set(&context->watch.nudge);
    pthread_join(context->watch.thread, NULL);
}
