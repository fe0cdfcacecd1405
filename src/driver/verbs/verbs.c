/* Runs each of the provider's calls as a task, and releases a client's context when it goes. */
#include "verbs/verbs.h"

#include "base/log.h"
#include "rdma/faults.h"
#include "service/method.h"
#include "verbs/request.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int serve_destroy(struct verb_request *request)
{
    enum object_kind kind = request->verb->kind;
    struct object *object = request_object(request, object_kind_name(kind), kind);
    int error = request_check(request);

    return error ? error : object_destroy(object, &request->why);
}

#define USE(name_, serve_)                                                                         \
    {                                                                                              \
        .name = (name_), .serve = (serve_), .need = NEEDS_DEVICE                                   \
    }
#define ONLY(need, name, serve)                                                                    \
    {                                                                                              \
        name, serve, NEEDS_##need, 0                                                               \
    }
#define DESTROY(name, kind)                                                                        \
    {                                                                                              \
        name, serve_destroy, NEEDS_CONTEXT, kind                                                   \
    }

static const struct verb verbs[] = {
    {.name = "context.devices", .serve = serve_context_devices, .need = NEEDS_NOTHING},
    {.name = "context.open", .serve = serve_context_open, .need = NEEDS_NOTHING},
    {.name = "context.close", .serve = serve_context_close, .need = NEEDS_NOTHING},
    USE("context.port", serve_context_port),
    ONLY(RDMA, "context.gid", serve_context_gid),
    USE("context.report", serve_context_report),
    USE("pd.create", serve_pd_create),
    DESTROY("pd.destroy", OBJECT_PD),
    USE("mapping.create", serve_mapping_create),
    DESTROY("mapping.destroy", OBJECT_MAPPING),
    USE("mr.create", serve_mr_create),
    ONLY(RDMA, "mr.modify", serve_mr_modify),
    DESTROY("mr.destroy", OBJECT_MR),
    ONLY(RDMA, "mw.create", serve_mw_create),
    DESTROY("mw.destroy", OBJECT_MW),
    USE("channel.create", serve_channel_create),
    DESTROY("channel.destroy", OBJECT_CHANNEL),
    USE("cq.create", serve_cq_create),
    ONLY(RDMA, "cq.resize", serve_cq_resize),
    ONLY(RDMA, "cq.moderate", serve_cq_moderate),
    DESTROY("cq.destroy", OBJECT_CQ),
    ONLY(RDMA, "srq.create", serve_srq_create),
    USE("srq.modify", serve_srq_modify),
    USE("srq.query", serve_srq_query),
    USE("srq.reserve", serve_srq_reserve),
    USE("srq.resize", serve_srq_resize),
    DESTROY("srq.destroy", OBJECT_SRQ),
    ONLY(RDMA, "qp.create", serve_qp_create),
    ONLY(RDMA, "qp.modify", serve_qp_modify),
    ONLY(RDMA, "qp.query", serve_qp_query),
    {.name = "qp.destroy", .serve = serve_qp_destroy, .need = NEEDS_CONTEXT},
    ONLY(RDMA, "qp.attach", serve_qp_attach),
    ONLY(RDMA, "qp.detach", serve_qp_detach),
    ONLY(RDMA, "xrcd.open", serve_xrcd_open),
    USE("xrcd.create_qp", serve_xrcd_create_qp),
    USE("xrcd.open_qp", serve_xrcd_open_qp),
    DESTROY("xrcd.destroy", OBJECT_XRCD),
    ONLY(RDMA, "ah.resolve", serve_ah_resolve),
    ONLY(RDMA, "dm.create", serve_dm_create),
    DESTROY("dm.destroy", OBJECT_DM),
    ONLY(ETHERNET, "wq.create", serve_wq_create),
    DESTROY("wq.destroy", OBJECT_WQ),
    ONLY(ETHERNET, "steering.create", serve_steering_create),
    DESTROY("steering.destroy", OBJECT_STEERING),
};

static void release_context(void *arg)
{
    struct context *context = arg;

    task_lock(&context->lock);
    context_close(context);
    task_unlock(&context->lock);
    context_put(context);
}

static void on_client_gone(UNUSED struct client *client, void *state)
{
    struct context *context = state;

    if (!task_start(release_context, context))
        return;
    /* With no memory for a task, only a reset can take the objects away from the adapter. */
    if (context->device)
        gdma_fail(&context->device->gdma, "the daemon had no memory to release a client's objects");
    context_put(context);
}

static const struct client_attachment attachment = {.gone = on_client_gone};

int request_attach_context(struct verb_request *request)
{
    struct client *client = call_client(request->call);

    if (request->context || client_attached(client, &attachment))
        return refuse(&request->why, -EBUSY, "this connection already has a context");
    struct context *context = context_new(client_identity(client));
    int error = context ? client_attach(client, &attachment, context) : -ENOMEM;

    if (error) {
        if (context)
            context_put(context);
        return refuse(&request->why, error, "cannot keep a context: %s", strerror(-error));
    }
    context->references++;
    task_lock(&context->lock);
    request->context = context;
    return 0;
}

void request_detach_context(struct verb_request *request)
{
    struct client *client = call_client(request->call);

    if (client_is_gone(client) || client_attached(client, &attachment) != request->context)
        return;
    client_detach(client, &attachment);
    request->context->references--; /* the request has one too */
}

static int run_verb(struct verb_request *request)
{
    const struct verb *verb = request->verb;

    if (verb->need != NEEDS_NOTHING && !request->context)
        return refuse(&request->why, -EINVAL, "this connection has no context: call context.open");
    if (verb->need == NEEDS_RDMA && request->context->ethernet)
        return refuse(&request->why, -EOPNOTSUPP,
                      "a raw Ethernet device has only raw packet queue pairs, which have no state");
    if (verb->need == NEEDS_ETHERNET && !request->context->ethernet)
        return refuse(
            &request->why, -EOPNOTSUPP,
            "raw queues are on a function's device whose name ends in " DEVICE_ETHERNET_SUFFIX);
    if (verb->need == NEEDS_NOTHING || request->context->device)
        return verb->serve(request);
    if (verb->need == NEEDS_CONTEXT)
        return 0;
    return refuse(&request->why, -EIO,
                  "the context's device has stopped: close it and open it again");
}

void request_note_refusal(const struct verb_request *request, struct device *device, int error)
{
    struct context *context = request->context;
    struct refusal message;

    device->counters.refusals++;
    refusal_set(&message, "%s was refused (%s): %s", call_verb(request->call),
                strerrorname_np(-error), request->why.text);
    if (context_explain(context, device, request->qp ? "modify" : "refusal", request->qp, NULL,
                        message.text))
        log_info("%s: %s (pid %d): %s", device->name, context->owner.command, context->owner.pid,
                 message.text);
}

static void answer(struct verb_request *request, int error)
{
    const struct context *context = request->context;

    if (error) {
        /* Programs walk the GID table, and an empty entry is no fault of theirs. */
        if (context && context->device && request->verb->serve != serve_context_gid)
            request_note_refusal(request, context->device, error);
        call_fail(request->call, error, "%s", request->why.text);
    } else if (request->result) {
        call_reply_fds(request->call, request->result, request->fds, request->fd_count);
    } else {
        call_done(request->call);
    }
}

static void serve(void *arg)
{
    struct verb_request *request = arg;

    request->context = client_attached(call_client(request->call), &attachment);
    if (request->context) {
        request->context->references++;
        task_lock(&request->context->lock);
    }
    int error = run_verb(request);

    if (!request->answered)
        answer(request, error);
    for (size_t i = 0; i < ARRAY_SIZE(request->fds_to_close); i++)
        if (request->fds_to_close[i] >= 0)
            close(request->fds_to_close[i]);
    if (request->context) {
        task_unlock(&request->context->lock);
        context_put(request->context);
    }
    free(request);
}

static void on_call(struct call *call)
{
    struct verb_request *request = malloc(sizeof(*request));
    const struct verb *verb = verbs;

    while (strcmp(verb->name, call_method(call)) != 0)
        verb++;
    if (request)
        *request = (struct verb_request){
            .call = call, .verb = verb, .params = call_params(call), .fds_to_close = {-1, -1}};
    if (!request || task_start(serve, request)) {
        free(request);
        call_fail(call, -ENOMEM, "the daemon is out of memory");
    }
}

int verbs_start(void)
{
    static struct method methods[ARRAY_SIZE(verbs)];

    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
        methods[i] = (struct method){verbs[i].name, METHOD_ANYONE, on_call};
    rdma_observe_devices();
    return methods_add(methods, ARRAY_SIZE(methods));
}

void verbs_stop(void)
{
    rdma_ignore_devices();
}
