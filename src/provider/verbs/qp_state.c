/* Modifies and queries a queue pair. The daemon judges transitions; here the queues follow them. */
#include <arpa/inet.h>

#include "queue/flush.h"
#include "queue/poll.h"
#include "verbs/ah.h"
#include "verbs/hosted.h"
#include "verbs/query.h"
#include "verbs/watch.h"

enum {
    MTU_CODE_SHIFT = 7 /* IBV_MTU_256 is 1 */
};

#define ATTRIBUTE(member, bit) MASKED_FIELD(struct ibv_qp_attr, member, IBV_QP_##bit)
static const struct field attributes[] = {
    ATTRIBUTE(qp_state, STATE),
    ATTRIBUTE(cur_qp_state, CUR_STATE),
    ATTRIBUTE(en_sqd_async_notify, EN_SQD_ASYNC_NOTIFY),
    ATTRIBUTE(qp_access_flags, ACCESS_FLAGS),
    ATTRIBUTE(pkey_index, PKEY_INDEX),
    ATTRIBUTE(port_num, PORT),
    ATTRIBUTE(qkey, QKEY),
    ATTRIBUTE(path_mtu, PATH_MTU),
    ATTRIBUTE(timeout, TIMEOUT),
    ATTRIBUTE(retry_cnt, RETRY_CNT),
    ATTRIBUTE(rnr_retry, RNR_RETRY),
    ATTRIBUTE(rq_psn, RQ_PSN),
    ATTRIBUTE(max_rd_atomic, MAX_QP_RD_ATOMIC),
    ATTRIBUTE(min_rnr_timer, MIN_RNR_TIMER),
    ATTRIBUTE(sq_psn, SQ_PSN),
    ATTRIBUTE(max_dest_rd_atomic, MAX_DEST_RD_ATOMIC),
    ATTRIBUTE(path_mig_state, PATH_MIG_STATE),
    ATTRIBUTE(dest_qp_num, DEST_QPN),
    ATTRIBUTE(rate_limit, RATE_LIMIT),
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

    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
        if (mask & attributes[i].mask)
            params = field_add(params, attributes[i].name,
                               json_integer((json_int_t)field_of(&attributes[i], attr)));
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

static void remember(struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
        size_t at = attributes[i].offset;

        if (mask & attributes[i].mask)
            memcpy((char *)&qp->attr + at, (const char *)attr + at, attributes[i].size);
    }
    if (mask & IBV_QP_AV)
        qp->attr.ah_attr = attr->ah_attr;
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

    watch_forget_qp(qp);
}

static void open_gate(struct work_queue *queue)
{
    enum gate closed = GATE_CLOSED;

    atomic_compare_exchange_strong(&queue->gate, &closed, GATE_OPEN);
}

/* Makes the queues follow a state that the device is in. */
static void enter(struct qp *qp, enum ibv_qp_state state)
{
    struct context *context = context_of(qp->base.context);

    if (state == IBV_QPS_RESET)
        return;
    if (!qp->base.srq)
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
    struct reply reply;

    if (error || (error = context_call(context, "qp.modify",
                                       add_failure(describe(qp, attr, mask), qp), &reply)))
        return error;
    if (mask & IBV_QP_AV)
        inet_pton(AF_INET6, field_text(reply.result, "sgid"), &qp->source_gid);
    reply_clear(&reply);
    if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET) {
        hosted_reset_qp(qp);
        qp_empty(qp);
        hosted_reset_qp(qp); /* another thread may have rung before its gate closed */
        qp->attr = (struct ibv_qp_attr){.cap = qp->attr.cap};
        if (qp->rollback)
            qp->rollback->left = qp->rollback->right = 0;
        return 0;
    }
    remember(qp, attr, mask);
    hosted_modify_qp(qp, mask);
    if (!context->extended && (mask & (IBV_QP_PATH_MTU | IBV_QP_SQ_PSN)))
        number_packets(qp, mask);
    enter(qp, qp->attr.qp_state);
    return 0;
}

/* The queue pair's mutex is held. */
static void settle_failure(struct qp *qp)
{
    if (!watch_forget_qp(qp))
        return;
    struct failure failure = atomic_load(&qp->failure);

    if (qp->attr.qp_state != IBV_QPS_ERR || failure.code)
        modify(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
}

void qp_settle_failure(struct qp *qp)
{
    pthread_mutex_lock(&qp->base.mutex);
    settle_failure(qp);
    pthread_mutex_unlock(&qp->base.mutex);
}

int qp_modify(struct ibv_qp *base, struct ibv_qp_attr *attr, int mask)
{
    struct ibv_qp_attr given = *attr;

    if (context_of(base->context)->disowned)
        return as_errno(-EPERM);
    /* The kernel drops the high bits too, and programs pass random numbers. */
    given.sq_psn &= MANA_PSN_MASK;
    given.rq_psn &= MANA_PSN_MASK;
    pthread_mutex_lock(&base->mutex);
    settle_failure(qp_of(base));
    int error = modify(qp_of(base), &given, (uint32_t)mask);

    if (!error && (mask & IBV_QP_STATE))
        base->state = given.qp_state;
    pthread_mutex_unlock(&base->mutex);
    return as_errno(error);
}

int qp_query(struct ibv_qp *base, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init)
{
    struct context *context = context_of(base->context);
    struct qp *qp = qp_of(base);
    struct reply reply;

    if (context->disowned)
        return as_errno(-EPERM);
    pthread_mutex_lock(&base->mutex);
    settle_failure(qp);
    int error = context_call(context, "qp.query",
                             json_pack("{s:I}", "qp", (json_int_t)base->handle), &reply);

    if (!error) {
        *attr = qp->attr;
        fields_read(reply.result, live_attributes, ARRAY_SIZE(live_attributes), attr);
        attr->ah_attr.grh.hop_limit = (uint8_t)field_number(reply.result, "hop_limit");
        base->state = qp->attr.qp_state = attr->cur_qp_state = attr->qp_state;
        enter(qp, attr->qp_state);
        *init = (struct ibv_qp_init_attr){
            base->qp_context, base->send_cq, base->recv_cq,        base->srq,
            attr->cap,        base->qp_type, qp->forced_flags != 0};
    }
    pthread_mutex_unlock(&base->mutex);
    reply_clear(&reply);
    return as_errno(error);
}
