/* PF commands that create and destroy queue pairs: MANA's RC and UD, and the extended ones. */
#include <stdlib.h>

#include "mana/wqe.h"
#include "rdma/device.h"

/* What the three create commands have in common. A region of 0 is a queue that it does not have. */
struct qp_plan {
    enum qp_type type;
    bool extended;
    uint64_t pd, send_cq, receive_cq, srq;
    uint32_t doorbell_page;
    uint64_t regions[MANA_RC_QUEUES];
    uint32_t sq_stride, rq_stride;
    uint32_t xrc_domain;
};

static uint32_t find_users(struct rdma *rdma, struct rdma_qp *qp, const struct qp_plan *plan)
{
    qp->pd = device_find(rdma, OBJECT_PD, plan->pd);
    qp->send_cq = device_find(rdma, OBJECT_CQ, plan->send_cq);
    qp->receive_cq = device_find(rdma, OBJECT_CQ, plan->receive_cq);
    qp->srq = device_find(rdma, OBJECT_SRQ, plan->srq);
    if (!qp->pd || !qp->send_cq || !qp->receive_cq || (plan->srq && !qp->srq))
        return command_refuse(EXT_STATUS_NOT_FOUND, "the PD, a CQ or the SRQ does not exist");
    if (qp->send_cq->extended != qp->extended || qp->receive_cq->extended != qp->extended)
        return command_refuse(EXT_STATUS_INVALID, "a CQ is of the other completion mode");
    return 0;
}

enum {
    SHARED_QUEUES = 3
};

/* Its CQs, and its SRQ or else a CQ once more. */
static struct shared_queue *nth_shared(const struct rdma_qp *qp, int n)
{
    return n == 0              ? &qp->send_cq->shared
           : n == 2 && qp->srq ? &qp->srq->shared
                               : &qp->receive_cq->shared;
}

static bool regions_repeat(const uint64_t regions[MANA_RC_QUEUES])
{
    for (int i = 0; i < MANA_RC_QUEUES; i++) {
        for (int j = 0; j < i; j++) {
            if (regions[i] && regions[i] == regions[j])
                return true;
        }
    }
    return false;
}

/* A QP on an SRQ has no RQ to hold its number in the queue table. */
static uint32_t next_qpn(struct rdma *rdma)
{
    uint32_t qpn;

    do
        qpn = queues_next_id(&rdma->shared->queues, MANA_QUEUE_RQ);
    while (qpn && device_find_qp(rdma, qpn));
    return qpn;
}

static uint32_t open_rings(struct rdma *rdma, struct rdma_qp *qp, const struct qp_plan *plan,
                           struct ring_spec specs[MANA_RC_QUEUES])
{
    bool native_rc = !plan->extended && plan->type == QP_RC;
    uint32_t sq = queues_next_id(&rdma->shared->queues, MANA_QUEUE_SQ), qpn = qp->port.qpn;
    const struct {
        bool wanted;
        struct ring_plan ring;
    } rings[MANA_RC_QUEUES] = {
        [MANA_RC_REQUESTER_SQ] = {true,
                                  {MANA_QUEUE_SQ, sq,
                                   .trailer = native_rc ? sizeof(struct mana_rollback) : 0,
                                   .stride = plan->sq_stride}},
        /* These two are held, but never read. */
        [MANA_RC_RESPONDER_SQ] = {native_rc, {MANA_QUEUE_SQ, .id = sq + 1}},
        [MANA_RC_MEMORY_SQ] = {plan->regions[MANA_RC_MEMORY_SQ], {MANA_QUEUE_SQ, .id = sq + 2}},
        [MANA_RC_REQUESTER_RQ] = {native_rc, {MANA_QUEUE_RQ, .id = qpn + 1}},
        [MANA_RC_RESPONDER_RQ] = {!plan->srq, {MANA_QUEUE_RQ, qpn, .stride = plan->rq_stride}},
    };
    uint32_t status = sq && qpn ? 0 : EXT_STATUS_EXHAUSTED;

    for (int i = 0; i < MANA_RC_QUEUES && !status; i++) {
        struct ring_plan ring = rings[i].ring;

        ring.doorbell_page = plan->doorbell_page;
        ring.region = plan->regions[i];
        ring.has_stride = plan->extended;
        status = rings[i].wanted ? rdma_ring_open(rdma, &qp->rings[i], &ring, &specs[i]) : 0;
    }
    return status;
}

static void count_uses(struct rdma_qp *qp, uint32_t change)
{
    qp->pd->users += change;
    for (int n = 0; n < SHARED_QUEUES; n++) {
        struct shared_queue *shared = nth_shared(qp, n);

        shared->engine = shared->users ? shared->engine : qp->port.entry.engine;
        shared->users += change;
    }
}

/* It joins the engine of a queue that it shares, so that one thread's objects stay together. */
static uint32_t publish(struct rdma_qp *qp)
{
    uint32_t engine = 0;

    qp->port.member = qp->rings[MANA_RC_REQUESTER_SQ].member;
    for (int n = 0; n < SHARED_QUEUES; n++) {
        const struct shared_queue *shared = nth_shared(qp, n);

        if (shared->ring.member != qp->port.member)
            return command_refuse(EXT_STATUS_INVALID, "a CQ or the SRQ is another context's");
        engine = !engine && shared->users ? shared->engine : engine;
    }
    return fabric_add_qp(&qp->port, engine) ? EXT_STATUS_EXHAUSTED : 0;
}

static uint32_t give_to_own_engine(struct rdma_qp *qp, const struct ring_spec specs[MANA_RC_QUEUES])
{
    static const enum mana_rc_queue places[QP_RINGS] = {[QP_SQ] = MANA_RC_REQUESTER_SQ,
                                                        [QP_RQ] = MANA_RC_RESPONDER_RQ,
                                                        [QP_READ_RQ] = MANA_RC_REQUESTER_RQ};
    struct engine *engine = member_engine(qp->port.member);
    struct qp_spec spec = {qp->port.qpn,         qp->port.type,
                           qp->pd->id,           &qp->send_cq->own,
                           &qp->receive_cq->own, .srq = qp->srq ? &qp->srq->own : NULL};

    if (!engine)
        return 0;
    for (enum qp_ring ring = 0; ring < QP_RINGS; ring++)
        spec.rings[ring] = specs[places[ring]];
    qp->own = engine_qp_create(engine, &spec);
    for (enum qp_ring ring = 0; qp->own && ring < QP_RINGS; ring++)
        qp->rings[places[ring]].own = engine_qp_queue(qp->own, ring);
    return qp->own ? 0 : EXT_STATUS_EXHAUSTED;
}

/* It has no queues, and the adapter's own member keeps its status. That one is never detached. */
static uint32_t set_up_target(struct rdma *rdma, struct rdma_qp *qp)
{
    qp->port.qpn = next_qpn(rdma);
    qp->port.member = rdma->fabric.by_page[0];
    if (!qp->port.qpn || fabric_add_qp(&qp->port, 0))
        return EXT_STATUS_EXHAUSTED;
    qp->handle = device_add(rdma, OBJECT_QP, qp);
    return qp->handle ? 0 : EXT_STATUS_EXHAUSTED;
}

static uint32_t set_up(struct rdma *rdma, struct rdma_qp *qp, const struct qp_plan *plan)
{
    struct ring_spec specs[MANA_RC_QUEUES] = {0};
    uint32_t status = find_users(rdma, qp, plan);

    if (status)
        return status;
    qp->port.qpn = plan->type == QP_GSI ? MANA_GSI_QPN : next_qpn(rdma);
    if (device_find_qp(rdma, qp->port.qpn))
        return command_refuse(EXT_STATUS_BUSY, "there is a GSI queue pair already");
    if ((status = open_rings(rdma, qp, plan, specs)) || (status = publish(qp)))
        return status;
    count_uses(qp, 1);
    qp->handle = device_add(rdma, OBJECT_QP, qp);
    return qp->handle ? give_to_own_engine(qp, specs) : EXT_STATUS_EXHAUSTED;
}

void rdma_qp_destroy(struct rdma *rdma, void *object)
{
    struct rdma_qp *qp = object;

    if (qp->own)
        engine_qp_destroy(qp->own);
    if (qp->port.entry.engine && qp->pd)
        count_uses(qp, -1U);
    fabric_remove_qp(&qp->port);
    device_remove(rdma, OBJECT_QP, qp->handle);
    for (int i = 0; i < MANA_RC_QUEUES; i++)
        rdma_ring_close(rdma, &qp->rings[i]);
    free(qp);
}

static uint32_t create(struct rdma *rdma, const struct qp_plan *plan, struct rdma_qp **created)
{
    uint32_t status = device_room_for(rdma, OBJECT_QP);

    if (regions_repeat(plan->regions))
        return command_refuse(EXT_STATUS_INVALID, "two queues have the same region");
    if (status)
        return status;
    struct rdma_qp *qp = calloc(1, sizeof(*qp));

    if (!qp)
        return EXT_STATUS_EXHAUSTED;
    qp->port.type = plan->type;
    qp->extended = plan->extended;
    qp->port.xrc_domain = plan->xrc_domain;
    status = plan->type == QP_XRC_RECV ? set_up_target(rdma, qp) : set_up(rdma, qp, plan);
    if (status) {
        rdma_qp_destroy(rdma, qp);
        return status;
    }
    for (int i = 0; i < MANA_RC_QUEUES; i++)
        rdma_ring_keep(rdma, &qp->rings[i]);
    *created = qp;
    return MANA_STATUS_OK;
}

/* Linux passes these on unchecked. */
static bool limits_are_met(const struct mana_qp_limits *limits)
{
    return limits->send_wrs <= LIMIT_QUEUE_WQES && limits->receive_wrs <= LIMIT_QUEUE_WQES &&
           limits->send_sges <= LIMIT_RECEIVE_SGES && limits->receive_sges <= LIMIT_RECEIVE_SGES;
}

PF_HANDLER(create_rc_qp, struct rdma *rdma, mana_create_rc_qp_request,
           struct mana_create_rc_qp_response *reply)
{
    struct qp_plan plan = {
        .type = QP_RC,
        .pd = request->pd,
        .send_cq = request->send_cq,
        .receive_cq = request->receive_cq,
        .doorbell_page = request->doorbell,
    };
    struct rdma_qp *qp;

    if (!device_is_adapter(rdma, request->adapter))
        return EXT_STATUS_NOT_FOUND;
    if (!limits_are_met(&request->limits) ||
        request->flags != (request->regions[MANA_RC_MEMORY_SQ] ? 0 : MANA_RC_NO_MEMORY_SQ))
        return command_refuse(EXT_STATUS_INVALID,
                              "a limit is too high, or the flags and the memory SQ disagree");
    for (int i = 0; i < MANA_RC_QUEUES; i++)
        plan.regions[i] = request->regions[i];
    uint32_t status = create(rdma, &plan, &qp);

    if (status)
        return status;
    reply->handle = qp->handle;
    for (int i = 0; i < MANA_RC_QUEUES; i++)
        reply->ids[i] = qp->rings[i].queue.id;
    return MANA_STATUS_OK;
}

PF_HANDLER(create_ud_qp, struct rdma *rdma, mana_create_ud_qp_request,
           struct mana_create_ud_qp_response *reply)
{
    const struct qp_plan plan = {
        .type = request->type,
        .pd = request->pd,
        .send_cq = request->send_cq,
        .receive_cq = request->receive_cq,
        .doorbell_page = request->doorbell,
        .regions[MANA_RC_REQUESTER_SQ] = request->regions[MANA_UD_SQ],
        .regions[MANA_RC_RESPONDER_RQ] = request->regions[MANA_UD_RQ],
    };
    struct rdma_qp *qp;

    if (!device_is_adapter(rdma, request->adapter))
        return EXT_STATUS_NOT_FOUND;
    if (!limits_are_met(&request->limits) || (request->type != QP_GSI && request->type != QP_UD))
        return command_refuse(EXT_STATUS_INVALID,
                              "a limit is too high, or the type is neither GSI nor UD");
    uint32_t status = create(rdma, &plan, &qp);

    if (status)
        return status;
    reply->handle = qp->handle;
    reply->ids[MANA_UD_SQ] = qp->rings[MANA_RC_REQUESTER_SQ].queue.id;
    reply->ids[MANA_UD_RQ] = qp->port.qpn;
    return MANA_STATUS_OK;
}

PF_HANDLER(create_extended_qp, struct rdma *rdma, ext_create_qp_request,
           struct ext_create_response *reply)
{
    const struct qp_plan plan = {
        .type = request->type,
        .extended = true,
        .pd = request->pd,
        .send_cq = request->send_cq,
        .receive_cq = request->receive_cq,
        .srq = request->srq,
        .doorbell_page = request->doorbell_page,
        .regions[MANA_RC_REQUESTER_SQ] = request->sq_region,
        .regions[MANA_RC_RESPONDER_RQ] = request->rq_region,
        .sq_stride = request->sq_stride,
        .rq_stride = request->rq_stride,
        .xrc_domain = request->xrc_domain,
    };
    bool known = (request->type >= QP_RC && request->type <= QP_UD) ||
                 (request->type == QP_XRC_SEND && !request->srq) ||
                 (request->type == QP_XRC_SRQ && request->srq && request->xrc_domain);
    struct rdma_qp *qp;

    if (!known || (request->srq && request->rq_region))
        return EXT_STATUS_INVALID;
    uint32_t status = create(rdma, &plan, &qp);

    if (status)
        return status;
    reply->handle = qp->handle;
    reply->id = qp->port.qpn;
    reply->sq_id = qp->rings[MANA_RC_REQUESTER_SQ].queue.id;
    return MANA_STATUS_OK;
}

PF_HANDLER(create_xrc_target, struct rdma *rdma, ext_create_xrc_target_request,
           struct ext_create_response *reply)
{
    const struct qp_plan plan = {QP_XRC_RECV, true, .xrc_domain = request->xrc_domain};
    struct rdma_qp *qp;

    if (!rdma->adapter)
        return EXT_STATUS_WRONG_STATE;
    uint32_t status = request->xrc_domain ? create(rdma, &plan, &qp) : EXT_STATUS_INVALID;

    if (status)
        return status;
    reply->handle = qp->handle;
    reply->id = qp->port.qpn;
    return MANA_STATUS_OK;
}

PF_HANDLER(destroy_qp, struct rdma *rdma, mana_destroy_request, void *response UNUSED)
{
    struct rdma_qp *qp = device_find(rdma, OBJECT_QP, request->handle);
    bool for_datagrams = request->request.header.code == MANA_CMD_DESTROY_UD_QP;

    if (!qp || !device_is_adapter(rdma, request->adapter) ||
        for_datagrams != (!qp->extended && qp->port.type != QP_RC))
        return EXT_STATUS_NOT_FOUND;
    rdma_qp_catch_up(qp);
    rdma_qp_destroy(rdma, qp);
    return MANA_STATUS_OK;
}

const struct command qp_commands[] = {
    PF_COMMAND(RDMA, MANA_CMD_CREATE_RC_QP, create_rc_qp),
    PF_COMMAND(RDMA, MANA_CMD_CREATE_UD_QP, create_ud_qp),
    PF_COMMAND(RDMA, EXT_CREATE_QP, create_extended_qp),
    PF_COMMAND(RDMA, EXT_CREATE_XRC_TARGET, create_xrc_target),
    PF_COMMAND(RDMA, MANA_CMD_DESTROY_QP, destroy_qp),
    PF_COMMAND(RDMA, MANA_CMD_DESTROY_UD_QP, destroy_qp),
    {0},
};
