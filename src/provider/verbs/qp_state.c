/* Modifies and queries a queue pair. The daemon judges transitions; here the queues follow them. */
#include <arpa/inet.h>

#include "contract/qp_attributes.h"
#include "verbs/address.h"
#include "verbs/verbs.h"

enum {
    MTU_CODE_SHIFT = 7 /* IBV_MTU_256 is 1 */
};

/* What qp.query may answer. */
static const struct field live_attributes[] = {
    FIELD(struct ibv_qp_attr, qp_state),
    FIELD(struct ibv_qp_attr, sq_draining),
    FIELD(struct ibv_qp_attr, sq_psn),
    FIELD(struct ibv_qp_attr, rq_psn),
};

static json_t *describe(const struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
    json_t *params =
        json_pack("{s:I,s:I}", "qp", (json_int_t)qp->base.handle, "mask", (json_int_t)mask);

    for (const struct contract_qp_field *field = contract_qp_fields; field->name; field++) {
        json_int_t value = 0;

        memcpy(&value, (const char *)attr + field->offset, field->size);
        if (mask & field->mask)
            params = field_add(params, field->name, json_integer(value));
    }
    return mask & IBV_QP_AV ? field_add(params, "ah_attr", ah_describe(&attr->ah_attr)) : params;
}

/* Adds the failure that the daemon has not been told of, if there is one, for it to explain. */
static json_t *add_failure(json_t *params, struct qp *qp)
{
    struct failure failure = atomic_exchange(&qp->failure, (struct failure){0});

    if (!failure.code)
        return params;
    params = field_add(params, "vendor_err", json_integer(failure.code));
    for (uint32_t opcode = 0; opcode < OPERATIONS; opcode++) {
        if (operations[opcode].completion == failure.opcode)
            return field_add(params, "opcode", json_integer(opcode));
    }
    return params;
}

/* Has the engine follow the attributes that the queue pair now has. `mask` says which are new. */
static void tell_engine(struct qp *qp, enum qp_state next, uint32_t mask)
{
    const struct ibv_qp_attr *attr = &qp->attr;
    struct qp_attributes told = {
        .peer_qpn = attr->dest_qp_num,
        .qkey = attr->qkey,
        .access = attr->qp_access_flags,
        .mtu = 128U << attr->path_mtu,
        .send_psn = attr->sq_psn,
        .receive_psn = attr->rq_psn,
        .requester_reads = attr->max_rd_atomic,
        .responder_reads = attr->max_dest_rd_atomic,
        .retries = attr->retry_cnt,
        .rnr_retries = attr->rnr_retry,
        .ack_timeout = attr->timeout,
        .rnr_timer = attr->min_rnr_timer,
    };

    memcpy(told.path.source_gid, qp->source_gid.raw, sizeof(qp->source_gid));
    memcpy(told.path.destination_gid, attr->ah_attr.grh.dgid.raw, sizeof(qp->source_gid));
    with_engines (context_of(qp->base.context)) {
        /* A card would have taken what was sent before now. */
        if (host->running && (next == QP_RESET || next == QP_ERR))
            engine_catch_up(qp->send.doorbell.queue->engine);
        if (host->running || next == QP_RESET)
            engine_qp_modify(qp->hosted, next, next == QP_RESET ? NULL : &told,
                             (mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify);
    }
}

/* Takes back poll_queue_failure(), and returns whether it was still to be done. */
static bool take_failure(struct qp *qp)
{
    SCOPED_LOCK(&context_of(qp->base.context)->lock);
    bool was_queued = !list_is_empty(&qp->failed_link);

    list_remove(&qp->failed_link);
    return was_queued;
}

static void empty_queue(struct work_queue *queue)
{
    struct qp *qp = queue->qp;

    lock_take(&queue->lock);
    queue->gate = GATE_CLOSED;
    queue->cursor = (struct cursor){0};
    lock_release(&queue->lock);

    lock_take(&queue->cq->lock);
    /* With nothing outstanding an extended queue has no entries, and the search can be spared. */
    if (!queue->cq->trailer || qp->base.srq || work_queue_outstanding(queue))
        poll_discard(queue->cq, qp);
    flush_stop(queue);
    queue->posted = queue->retired = 0;
    if (queue == &qp->send)
        qp->send_failed = false;
    lock_release(&queue->cq->lock);
}

void qp_empty(struct qp *qp)
{
    empty_queue(&qp->send);
    empty_queue(&qp->receive);
    take_failure(qp);
}

static void open_gate(struct work_queue *queue)
{
    enum gate closed = GATE_CLOSED;

    atomic_compare_exchange_strong(&queue->gate, &closed,
                                   work_queue_open_gate(queue->qp->base.qp_type));
}

/* Makes the queues follow a state that the device is in. */
static void enter(struct qp *qp, enum ibv_qp_state state)
{
    struct context *context = context_of(qp->base.context);

    if (state == IBV_QPS_RESET || !qp_has_queues(qp))
        return;
    if (qp->base.recv_cq && !qp->base.srq)
        open_gate(&qp->receive);
    if (state >= IBV_QPS_RTS)
        open_gate(&qp->send);
    /* MANA reports one error for each side, and leaves the rest of the flush to software. */
    if (context->dead || (state == IBV_QPS_ERR && !context->extended)) {
        flush_start(&qp->send);
        flush_start(&qp->receive);
    }
}

/* Does natively what the device leaves to software for these attributes. */
static void number_packets(struct qp *qp, uint32_t mask)
{
    lock_take(&qp->send.lock);
    if (mask & IBV_QP_PATH_MTU)
        qp->mtu_shift = MIN(qp->attr.path_mtu, IBV_MTU_4096) + MTU_CODE_SHIFT;
    if (mask & IBV_QP_SQ_PSN)
        native_start_sending(qp, qp->attr.sq_psn);
    lock_release(&qp->send.lock);
}

/* A datagram has no path MTU, so its WQE carries the port's. */
static int learn_port_mtu(struct qp *qp)
{
    struct ibv_port_attr port;
    int error = query_port(qp->base.context, qp->attr.port_num, &port, sizeof(port));

    if (!error)
        qp->mtu_shift = MIN(port.active_mtu, IBV_MTU_4096) + MTU_CODE_SHIFT;
    return -error;
}

/* The queue pair's mutex is held. */
static int modify(struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
    struct context *context = context_of(qp->base.context);
    bool starts_datagrams = qp->base.qp_type == IBV_QPT_UD && qp->attr.qp_state == IBV_QPS_RTR;
    int error = starts_datagrams ? learn_port_mtu(qp) : 0;
    SCOPED_REPLY(reply);

    if (error || (error = context_call(context, "qp.modify",
                                       add_failure(describe(qp, attr, mask), qp), &reply)))
        return error;
    if (mask & IBV_QP_AV)
        inet_pton(AF_INET6, field_text(reply.result, "sgid"), &qp->source_gid);
    qp->attr = contract_qp_merge(qp->attr, attr, mask);
    if (!qp_has_queues(qp))
        return 0;
    tell_engine(qp, mask & IBV_QP_STATE ? (enum qp_state)attr->qp_state : QP_STATES, mask);
    if (qp->attr.qp_state == IBV_QPS_RESET) {
        qp_empty(qp);
        tell_engine(qp, QP_RESET, 0); /* another thread may have rung before its gate closed */
        if (qp->rollback)
            qp->rollback->left = qp->rollback->right = 0;
    }
    if (!context->extended && (mask & (IBV_QP_PATH_MTU | IBV_QP_SQ_PSN)))
        number_packets(qp, mask);
    enter(qp, qp->attr.qp_state);
    return 0;
}

void qp_settle_failure(struct qp *qp)
{
    if (!take_failure(qp))
        return;
    struct failure failure = atomic_load(&qp->failure);

    if (qp->attr.qp_state != IBV_QPS_ERR || failure.code)
        modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
}

/* Before the daemon judges a state. An engine shows a completion before the state that follows. */
static void catch_up(struct qp *qp)
{
    with_engines (context_of(qp->base.context))
        continue;
    qp_settle_failure(qp);
}

int qp_modify(struct ibv_qp *base, struct ibv_qp_attr *attr, int mask)
{
    if (context_of(base->context)->disowned)
        return as_errno(-EPERM);
    if ((mask & IBV_QP_AV) && address_check(context_of(base->context), &attr->ah_attr))
        return as_errno(-EINVAL);
    SCOPED_LOCK(&base->mutex);
    catch_up(qp_of(base));
    int error = modify(qp_of(base), attr, (uint32_t)mask);

    if (!error && (mask & IBV_QP_STATE))
        base->state = attr->qp_state;
    return as_errno(error);
}

int qp_end(struct qp *qp)
{
    struct context *context = context_of(qp->base.context);

    SCOPED_LOCK(&qp->base.mutex);
    qp_settle_failure(qp);
    /* Its number may be reused at once, so no queue pair is made until its entries are gone. */
    pthread_mutex_lock(&context->numbers_lock);
    tell_engine(qp, QP_RESET, 0); /* first, as the daemon frees its rings */
    int error = context_destroy_handle(context, "qp", qp->base.handle);

    if (!error) {
        qp->attr.qp_state = IBV_QPS_RESET;
        qp_empty(qp);
        with_engines (context)
            engine_qp_destroy(qp->hosted);
        qp->hosted = NULL;
    }
    pthread_mutex_unlock(&context->numbers_lock);
    return error;
}

/* Another program may have set those of an XRC receive queue pair. */
static void read_shared_attributes(const json_t *result, struct ibv_qp_attr *attr)
{
    static const struct field route[] = {
        FIELD(struct ibv_global_route, sgid_index),
        FIELD(struct ibv_global_route, flow_label),
        FIELD(struct ibv_global_route, traffic_class),
    };

    for (const struct contract_qp_field *field = contract_qp_fields; field->name; field++)
        fields_read(result, &(struct field){field->name, field->offset, field->size}, 1, attr);
    fields_read(result, route, ARRAY_SIZE(route), &attr->ah_attr.grh);
    attr->ah_attr.is_global = attr->ah_attr.port_num =
        inet_pton(AF_INET6, field_text(result, "dgid"), &attr->ah_attr.grh.dgid) == 1;
}

int qp_query(struct ibv_qp *base, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init)
{
    struct context *context = context_of(base->context);
    struct qp *qp = qp_of(base);
    SCOPED_REPLY(reply);

    if (context->disowned)
        return as_errno(-EPERM);
    SCOPED_LOCK(&base->mutex);
    catch_up(qp);
    int error = context_call(context, "qp.query",
                             json_pack("{s:I}", "qp", (json_int_t)base->handle), &reply);

    if (!error) {
        *attr = qp->attr;
        if (!qp_has_queues(qp))
            read_shared_attributes(reply.result, attr);
        fields_read(reply.result, live_attributes, ARRAY_SIZE(live_attributes), attr);
        attr->ah_attr.grh.hop_limit = (uint8_t)field_number(reply.result, "hop_limit");
        base->state = qp->attr.qp_state = attr->cur_qp_state = attr->qp_state;
        enter(qp, attr->qp_state);
        *init = (struct ibv_qp_init_attr){
            base->qp_context, base->send_cq, base->recv_cq,        base->srq,
            attr->cap,        base->qp_type, qp->forced_flags != 0};
    }
    return as_errno(error);
}
