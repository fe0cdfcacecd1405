/* Describes verbs objects to the context's own engines. */
#include "verbs/hosted.h"

#include <stdlib.h>

#include "contract/access.h"
#include "host/faults.h"
#include "host/notices.h"

static struct host *host_of(struct ibv_context *base)
{
    struct host *host = &context_of(base)->host;

    return host_is_used(host) ? host : NULL;
}

static struct doorbell doorbell_of(struct ibv_context *base, enum mana_doorbell offset,
                                   struct queue *queue)
{
    return (struct doorbell){queue ? (void *)host_of(base) : context_of(base)->doorbell_page, queue,
                             offset};
}

static int set_key(struct ibv_context *base, const struct key_spec *spec)
{
    struct host *host = host_of(base);

    if (!host)
        return 0;
    host_lock(host);
    /* A bind changes a window, on whichever engine has the queue pair. */
    if (spec->kind == MANA_MR_WINDOW_1 || spec->kind == MANA_MR_WINDOW_2)
        host_join_lanes(host);
    int error = engine_key_set(&host->shared, spec);

    host_unlock(host);
    return error;
}

int hosted_set_mr(const struct ibv_mr *mr, uint64_t iova, unsigned access)
{
    const struct key_spec spec = {
        .value = mr->lkey,
        .kind = access & IBV_ACCESS_ZERO_BASED ? MANA_MR_ZERO_BASED : MANA_MR_VIRTUAL,
        .pd = mr->pd->handle,
        .access = contract_region_access(access),
        .address = iova,
        .length = mr->length,
        .memory.base = mr->addr,
    };

    /* Where we were loaded late, the program's calls that set a handler do not pass through us. */
    if (host_of(mr->context))
        faults_claim();
    return set_key(mr->context, &spec);
}

int hosted_add_mw(const struct ibv_mw *mw)
{
    return set_key(mw->context, &(struct key_spec){mw->rkey,
                                                   mw->type == IBV_MW_TYPE_1 ? MANA_MR_WINDOW_1
                                                                             : MANA_MR_WINDOW_2,
                                                   .pd = mw->pd->handle});
}

int hosted_remove_key(struct context *context, uint32_t key)
{
    struct host *host = &context->host;

    if (!host_is_used(host))
        return 0;
    host_lock(host);
    /* Once the device has gone, everything can be destroyed, in any order. */
    int error = host->running ? engine_key_remove(&host->shared, key) : 0;

    host_unlock(host);
    return error;
}

bool hosted_key_is_busy(struct context *context, uint32_t key)
{
    struct host *host = &context->host;

    if (!host_is_used(host))
        return false;
    host_lock(host);
    bool busy = engine_key_is_busy(&host->shared, key);

    host_unlock(host);
    return busy;
}

void hosted_add_channel(struct channel *channel)
{
    struct ibv_context *base = channel->base.context;

    hosted_eq_init(&channel->hosted, channel->ring.base,
                   channel->ring.entries * sizeof(struct mana_eqe), &channel->interrupt);
    channel->doorbell =
        doorbell_of(base, MANA_DOORBELL_EQ, host_of(base) ? &channel->hosted.ring.queue : NULL);
}

static struct ring_spec cq_ring(const struct cq *cq)
{
    return (struct ring_spec){cq->ring.id, cq->ring.entries * sizeof(struct mana_cqe),
                              .memory.base = cq->ring.base};
}

int hosted_add_cq(struct cq *cq, uint32_t flags)
{
    struct host *host = host_of(cq->base.context);
    const struct cq_spec spec = {
        cq_ring(cq), cq->base.channel ? &channel_of(cq->base.channel)->hosted.ring : NULL,
        cq->trailer, flags};

    if (host) {
        host_lock(host);
        cq->hosted = engine_cq_create(host->shared.engines[0], &spec);
        host_unlock(host);
    }
    cq->doorbell = doorbell_of(cq->base.context, MANA_DOORBELL_CQ,
                               cq->hosted ? engine_cq_queue(cq->hosted) : NULL);
    return host && !cq->hosted ? -ENOMEM : 0;
}

void hosted_remove_cq(struct cq *cq)
{
    if (!cq->hosted)
        return;
    host_lock(cq->doorbell.target);
    engine_cq_destroy(cq->hosted);
    host_unlock(cq->doorbell.target);
}

int hosted_pause_cq(struct cq *cq, uint32_t entries, void **aside)
{
    struct ring_spec ring = cq_ring(cq);

    *aside = NULL;
    if (!cq->hosted)
        return 0;
    ring.memory.base = calloc(1, ring.size + sizeof(*cq->trailer));
    if (!ring.memory.base)
        return -ENOMEM;
    host_lock(cq->doorbell.target);
    if (entry_ring_count(&cq->ring, sizeof(struct mana_cqe)) <= entries &&
        engine_cq_move(cq->hosted, &ring) == 0) {
        *aside = ring.memory.base;
        return 0;
    }
    host_unlock(cq->doorbell.target);
    free(ring.memory.base);
    return -EINVAL;
}

void hosted_resume_cq(struct cq *cq, void *aside)
{
    const struct ring_spec ring = cq_ring(cq);

    engine_cq_move(cq->hosted, &ring);
    host_unlock(cq->doorbell.target);
    free(aside);
}

static struct ring_spec work_ring(const struct work_queue *queue, bool extended)
{
    return (struct ring_spec){queue->id,
                              queue->ring ? queue->ring_mask + 1 : 0,
                              extended ? 1U << queue->stride_shift : 0,
                              {.base = queue->ring}};
}

int hosted_add_srq(struct srq *srq)
{
    struct host *host = host_of(srq->base.context);
    const struct ring_spec ring = work_ring(&srq->queue, true);

    if (host) {
        host_lock(host);
        srq->hosted = engine_srq_create(host->shared.engines[0], srq->base.pd->handle, &ring);
        host_unlock(host);
    }
    srq->queue.doorbell = doorbell_of(srq->base.context, MANA_DOORBELL_RQ,
                                      srq->hosted ? engine_srq_queue(srq->hosted) : NULL);
    return host && !srq->hosted ? -ENOMEM : 0;
}

void hosted_remove_srq(struct srq *srq)
{
    if (srq->hosted)
        engine_srq_destroy(srq->hosted);
}

void hosted_arm_srq(struct srq *srq, uint32_t limit)
{
    if (!srq->hosted)
        return;
    host_lock(srq->queue.doorbell.target);
    engine_srq_arm(srq->hosted, limit);
    host_unlock(srq->queue.doorbell.target);
}

static void create_qp(struct host *host, struct qp *qp)
{
    bool extended = context_of(qp->base.context)->extended;
    const struct qp_spec spec = {
        .qpn = qp->base.qp_num,
        .type = (enum qp_type)qp->base.qp_type,
        .pd = qp->base.pd->handle,
        .send_cq = qp->send.cq->hosted,
        .receive_cq = qp->receive.cq->hosted,
        .srq = qp->base.srq ? srq_of(qp->base.srq)->hosted : NULL,
        .rings[QP_SQ] = work_ring(&qp->send, extended),
        .rings[QP_RQ] = work_ring(&qp->receive, extended),
        .rings[QP_READ_RQ] = {qp->read.id, qp->read.ring_mask + 1, .memory.base = qp->read.ring},
    };

    host_lock(host);
    struct directory_qp entry = directory_find_qp(host->shared.directory, spec.qpn);
    struct engine *engine =
        notices_reach_status(host, entry.slot) ? host_engine(host, entry.engine) : NULL;

    qp->hosted = engine ? engine_qp_create(engine, &spec) : NULL;
    if (qp->hosted && engine_qp_spans_engines(qp->hosted))
        host_join_lanes(host);
    host_unlock(host);
}

static struct doorbell qp_doorbell(const struct qp *qp, enum mana_doorbell offset,
                                   enum qp_ring ring)
{
    return doorbell_of(qp->base.context, offset,
                       qp->hosted ? engine_qp_queue(qp->hosted, ring) : NULL);
}

int hosted_add_qp(struct qp *qp)
{
    struct host *host = host_of(qp->base.context);

    if (host)
        create_qp(host, qp);
    qp->send.doorbell = qp_doorbell(qp, MANA_DOORBELL_SQ, QP_SQ);
    qp->receive.doorbell = qp_doorbell(qp, MANA_DOORBELL_RQ, QP_RQ);
    qp->read.doorbell = qp_doorbell(qp, MANA_DOORBELL_RQ, QP_READ_RQ);
    qp->psn_doorbell = qp_doorbell(qp, MANA_DOORBELL_PSN, QP_READ_RQ);
    return host && !qp->hosted ? -ENOMEM : 0;
}

void hosted_remove_qp(struct qp *qp)
{
    if (!qp->hosted)
        return;
    host_lock(qp->send.doorbell.target);
    engine_qp_destroy(qp->hosted);
    qp->hosted = NULL;
    host_unlock(qp->send.doorbell.target);
}

static void enter_state(struct qp *qp, enum qp_state next, const struct qp_attributes *attributes,
                        bool drain_event)
{
    struct host *host = qp->send.doorbell.target;

    if (!qp->hosted)
        return;
    host_lock(host);
    /* A card would have taken what was sent before now. */
    if (host->running && (next == QP_RESET || next == QP_ERR))
        engine_catch_up(qp->send.doorbell.queue->engine);
    if (host->running || next == QP_RESET)
        engine_qp_modify(qp->hosted, next, attributes, drain_event);
    host_unlock(host);
}

void hosted_modify_qp(struct qp *qp, uint32_t mask)
{
    const struct ibv_qp_attr *attr = &qp->attr;
    struct qp_attributes attributes = {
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

    memcpy(attributes.path.source_gid, qp->source_gid.raw, sizeof(qp->source_gid));
    memcpy(attributes.path.destination_gid, attr->ah_attr.grh.dgid.raw, sizeof(qp->source_gid));
    enter_state(qp, mask & IBV_QP_STATE ? (enum qp_state)attr->qp_state : QP_STATES, &attributes,
                (mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify);
}

void hosted_reset_qp(struct qp *qp)
{
    enter_state(qp, QP_RESET, NULL, false);
}

void hosted_clear(struct context *context)
{
    const struct event_source *source;
    size_t cursor = 0;

    host_clear_queue_pairs(&context->host);
    while ((source = map_next(&context->sources[SOURCE_SRQ], &cursor)))
        hosted_remove_srq(srq_of(source->object));
    for (cursor = 0; (source = map_next(&context->sources[SOURCE_CQ], &cursor));) {
        if (cq_of(source->object)->hosted)
            engine_cq_destroy(cq_of(source->object)->hosted);
    }
    host_clear(&context->host);
}
