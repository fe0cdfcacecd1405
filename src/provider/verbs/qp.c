/* Creates and destroys queue pairs. */
#include <inttypes.h>

#include "host/notices.h"
#include "verbs/raw.h"

struct qp_shape {
    struct ring_shape send, receive, read;
};

static struct qp_shape shape_of(const struct context *context,
                                const struct ibv_qp_init_attr_ex *init)
{
    const struct ibv_device_attr *limits = &context->limits;
    const struct ibv_qp_cap *cap = &init->cap;
    struct qp_shape shape = {
        .send = ring_shape_for(cap->max_send_wr, limits->max_qp_wr, cap->max_send_sge),
        .receive = ring_shape_for(cap->max_recv_wr, limits->max_qp_wr, cap->max_recv_sge),
    };

    if (init->srq)
        shape.receive.depth = 0;
    shape.send.wqe_size = context->format->send_size(
        init->qp_type, shape.send.max_sge, MIN(cap->max_inline_data, context->max_inline));
    shape.receive.wqe_size = context->format->receive_size(shape.receive.max_sge);
    shape.read.depth = context->extended ? 0 : shape.send.depth;
    shape.read.wqe_size = native_format.receive_size(MIN(shape.send.max_sge, MANA_RQ_MAX_SGES));
    return shape;
}

static int check_attributes(struct context *context, const struct ibv_qp_init_attr_ex *init)
{
    struct ibv_context *base = &context->verbs.context;
    uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS |
                     (init->create_flags ? 0 : IBV_QP_INIT_ATTR_CREATE_FLAGS);
    /* The flags have the bit numbers of the opcodes. */
    uint64_t builders = operations_allowed(init->qp_type, context->extended);

    if (builders & IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)
        builders |= BUILDS_FLUSH | BUILDS_ATOMIC_WRITE;
    if (init->qp_type == IBV_QPT_XRC_SEND)
        known |= IBV_QP_INIT_ATTR_XRCD; /* which perftest sets, and Linux ignores */
    else if (init->qp_type < IBV_QPT_RC || init->qp_type > IBV_QPT_UD)
        return context_refuse(context, EOPNOTSUPP,
                              "qp_type is %d, which is not RC, UC, UD or XRC%s", init->qp_type,
                              init->qp_type == IBV_QPT_RAW_PACKET
                                  ? "; a PCI function's device NAME_eth has raw packet queue pairs"
                                  : "");
    if (init->comp_mask & ~known)
        return context_refuse(context, EOPNOTSUPP, "QP comp_mask is %#x, but the limit is %#x",
                              init->comp_mask, known);
    if ((init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && (init->send_ops_flags & ~builders))
        return context_refuse(context, EOPNOTSUPP,
                              "send_ops_flags is %#" PRIx64
                              ", but this queue pair has only %#" PRIx64,
                              init->send_ops_flags, builders);
    if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) || !init->pd || !init->send_cq || !init->recv_cq)
        return context_refuse(context, EINVAL, "a queue pair needs a pd, a send_cq and a recv_cq");
    if (init->pd->context != base || init->send_cq->context != base ||
        init->recv_cq->context != base || (init->srq && init->srq->context != base))
        return context_refuse(context, EINVAL, "the pd, CQs and srq are not all of one context");
    if (init->srq && srq_of(init->srq)->xrc)
        return context_refuse(context, EINVAL,
                              "an XRC SRQ is named by requests, not by a queue pair");
    return 0;
}

static json_t *describe(const struct ibv_qp_init_attr_ex *init, const struct qp_shape *shape)
{
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"pd", init->pd->handle},
        {"qp_type", init->qp_type},
        {"send_cq", init->send_cq->handle},
        {"recv_cq", init->recv_cq->handle},
        {"max_send_wr", init->cap.max_send_wr},
        {"max_recv_wr", init->srq ? 0 : init->cap.max_recv_wr},
        {"max_send_sge", init->cap.max_send_sge},
        {"max_recv_sge", init->srq ? 0 : init->cap.max_recv_sge},
        {"max_inline_data", init->cap.max_inline_data},
        {"send_bytes", ring_bytes(&shape->send)},
        {"recv_bytes", ring_bytes(&shape->receive)},
        {"read_bytes", ring_bytes(&shape->read)},
        {"send_stride", shape->send.wqe_size},
        {"recv_stride", shape->receive.wqe_size},
        {init->srq ? "srq" : NULL, init->srq ? init->srq->handle : 0},
    };
    json_t *params = json_object();

    for (size_t i = 0; i < ARRAY_SIZE(numbers) && numbers[i].name; i++)
        params = field_add(params, numbers[i].name, json_integer((json_int_t)numbers[i].value));
    if ((int)init->qp_type == QP_XRC_SRQ)
        params = field_add(params, "xrcd", json_integer(xrcd_of(init->xrcd)->handle));
    return params;
}

static void bind_queue(struct qp *qp, struct work_queue *queue, struct ibv_cq *cq)
{
    queue->pd = pd_of(qp->base.pd);
    queue->lock.elided = queue->pd->td != NULL;
    queue->gate = GATE_CLOSED;
    queue->qp = qp;
    queue->cq = cq_of(cq);
    queue->cq->users++;
    list_init(&queue->flush_link);
}

static void initialise(struct context *context, struct qp *qp,
                       const struct ibv_qp_init_attr_ex *init)
{
    qp->base = (struct ibv_qp){
        .context = init->pd->context,
        .qp_context = init->qp_context,
        .pd = init->pd,
        .send_cq = init->send_cq,
        .recv_cq = init->recv_cq,
        .srq = init->srq,
        .qp_type = init->qp_type,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    pd_of(init->pd)->users++;
    if (init->srq)
        srq_of(init->srq)->users++;
    bind_queue(qp, &qp->send, init->send_cq);
    bind_queue(qp, &qp->receive, init->recv_cq);
    list_init(&qp->failed_link);
    qp->opcodes = operations_allowed(init->qp_type, context->extended);
    qp->forced_flags = init->sq_sig_all ? IBV_SEND_SIGNALED : 0;
    if (init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
        builder_install(qp);
}

static struct doorbell doorbell_for(const struct qp *qp, enum mana_doorbell offset,
                                    enum qp_ring ring)
{
    return doorbell_of(context_of(qp->base.context), offset,
                       qp->hosted ? engine_qp_queue(qp->hosted, ring) : NULL);
}

/* Gives the queue pair to the engine that the firmware chose, if any, and finds its doorbells. */
static int host_qp(struct context *context, struct qp *qp)
{
    const struct qp_spec spec = {
        .qpn = qp->base.qp_num,
        .type = (enum qp_type)qp->base.qp_type,
        .pd = qp->base.pd->handle,
        .send_cq = qp->send.cq->hosted,
        .receive_cq = qp->receive.cq->hosted,
        .srq = qp->base.srq ? &srq_of(qp->base.srq)->hosted : NULL,
        .rings[QP_SQ] = ring_for_engine(&qp->send, context->extended),
        .rings[QP_RQ] = ring_for_engine(&qp->receive, context->extended),
        .rings[QP_READ_RQ] = qp->read,
    };

    with_engines (context) {
        struct directory_qp entry = directory_find_qp(host->shared.directory, spec.qpn);
        struct engine *engine =
            notices_reach_status(host, entry.slot) ? host_engine(host, entry.engine) : NULL;

        qp->hosted = engine ? engine_qp_create(engine, &spec) : NULL;
        if (qp->hosted && engine_qp_spans_engines(qp->hosted))
            host_join_lanes(host);
    }
    qp->send.doorbell = doorbell_for(qp, MANA_DOORBELL_SQ, QP_SQ);
    qp->receive.doorbell = doorbell_for(qp, MANA_DOORBELL_RQ, QP_RQ);
    qp->read_doorbell = doorbell_for(qp, MANA_DOORBELL_RQ, QP_READ_RQ);
    qp->psn_doorbell = doorbell_for(qp, MANA_DOORBELL_PSN, QP_READ_RQ);
    return host_is_used(&context->host) && !qp->hosted ? -ENOMEM : 0;
}

static int adopt(struct context *context, struct qp *qp, const json_t *result,
                 const struct qp_shape *shape)
{
    size_t trailer = context->extended ? 0 : sizeof(*qp->rollback);
    int error = arena_ring_open(context, &qp->send, result, "send", &shape->send, trailer);

    qp->base.handle = (uint32_t)field_number(result, "qp");
    qp->base.qp_num = (uint32_t)field_number(result, "qp_num");
    if (!error && !qp->base.srq)
        error = arena_ring_open(context, &qp->receive, result, "recv", &shape->receive, 0);
    if (context->extended) {
        qp->data_offset = extended_send_data_offset(qp->base.qp_type);
        qp->max_inline = MIN(shape->send.wqe_size - qp->data_offset, context->max_inline);
    } else if (!error) {
        qp->rollback = (void *)(qp->send.ring + qp->send.ring_mask + 1);
        error = context_find_queue(context, result, "read", ring_bytes(&shape->read), 0, &qp->read);
    }
    if (error || (error = host_qp(context, qp)))
        return error;
    qp->attr.cap = (struct ibv_qp_cap){qp->send.depth, qp->receive.depth, qp->send.max_sge,
                                       qp->receive.max_sge, qp->max_inline};
    pthread_mutex_lock(&context->lock);
    error = qp_table_add(&context->qp_table, qp->base.qp_num, qp);
    if (!error && !context->extended)
        error = qp_table_add(&context->qp_table, qp->send.id | MANA_CQE_IS_SQ, qp);
    pthread_mutex_unlock(&context->lock);
    return error ? error
                 : async_attach(context, &qp->source, SOURCE_QP, qp->base.handle, &qp->base);
}

static void release(struct context *context, struct qp *qp)
{
    async_detach(context, &qp->source);
    /* Until now the watching thread could have it flushed. */
    flush_stop(&qp->send);
    flush_stop(&qp->receive);
    pthread_mutex_lock(&context->lock);
    qp_table_remove(&context->qp_table, qp->base.qp_num, qp);
    qp_table_remove(&context->qp_table, qp->send.id | MANA_CQE_IS_SQ, qp);
    pthread_mutex_unlock(&context->lock);
    arena_ring_close(&qp->receive);
    arena_ring_close(&qp->send);
    qp->receive.cq->users--;
    qp->send.cq->users--;
    if (qp->base.srq)
        srq_of(qp->base.srq)->users--;
    pd_of(qp->base.pd)->users--;
    context_free(context, qp);
}

struct ibv_qp *qp_build(struct context *context, struct ibv_qp_init_attr_ex *init)
{
    SCOPED_REPLY(reply);
    struct qp_shape shape = shape_of(context, init);

    pthread_mutex_lock(&context->numbers_lock);
    struct qp *qp =
        context_create(context, sizeof(*qp), "qp.create", describe(init, &shape), &reply);

    pthread_mutex_unlock(&context->numbers_lock);
    if (!qp)
        return NULL;
    initialise(context, qp, init);
    int error = adopt(context, qp, reply.result, &shape);

    if (!error) {
        init->cap = qp->attr.cap;
        return &qp->base;
    }
    /* First, as the daemon frees its rings and may give its number to another. */
    if (qp->hosted)
        with_engines (context)
            engine_qp_destroy(qp->hosted);
    context_destroy_handle(context, "qp", qp->base.handle);
    release(context, qp);
    return fail_with(error);
}

/* Its receive queue is the least there can be, and never opens. */
static struct ibv_qp *create_xrc_sender(struct context *context, struct ibv_qp_init_attr_ex *init)
{
    struct ibv_qp_init_attr_ex sender = *init;

    sender.recv_cq = init->send_cq;
    sender.srq = NULL;
    sender.cap.max_recv_wr = sender.cap.max_recv_sge = 0;
    int error = check_attributes(context, &sender);
    struct ibv_qp *qp = error ? fail_with(error) : qp_build(context, &sender);

    if (!qp)
        return NULL;
    qp->recv_cq = NULL;
    qp_of(qp)->attr.cap.max_recv_wr = qp_of(qp)->attr.cap.max_recv_sge = 0;
    init->cap = qp_of(qp)->attr.cap;
    return qp;
}

struct ibv_qp *qp_create_ex(struct ibv_context *base, struct ibv_qp_init_attr_ex *init)
{
    struct context *context = context_of(base);

    if (context_is_ethernet(context))
        return raw_qp_create(context, init);
    if (init->qp_type == IBV_QPT_XRC_RECV)
        return xrc_create_target(context, init);
    if (init->qp_type == IBV_QPT_XRC_SEND)
        return create_xrc_sender(context, init);
    int error = check_attributes(context, init);

    return error ? fail_with(error) : qp_build(context, init);
}

struct ibv_qp *qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
    struct ibv_qp_init_attr_ex full = {.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd};

    /* The older structure is the start of the newer one. */
    memcpy(&full, init, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
    struct ibv_qp *qp = qp_create_ex(pd->context, &full);

    init->cap = full.cap;
    return qp;
}

struct ibv_qp_ex *qp_builders(struct ibv_qp *base)
{
    return qp_of(base)->builder.format ? &qp_of(base)->base_ex : NULL;
}

int qp_destroy(struct ibv_qp *base)
{
    struct context *context = context_of(base->context);

    if (context_is_ethernet(context))
        return raw_qp_destroy(base);
    if (!qp_has_queues(qp_of(base)))
        return as_errno(xrc_close_target(qp_of(base)));
    if (qp_of(base)->group_count && !context->dead)
        return as_errno(context_refuse(context, EBUSY,
                                       "queue pair %u is attached to %u multicast groups",
                                       base->qp_num, qp_of(base)->group_count));
    int error = qp_end(qp_of(base));

    if (!error)
        release(context, qp_of(base));
    return as_errno(error);
}
