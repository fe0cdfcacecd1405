/* PF commands that create and destroy queue pairs: MANA's RC and UD, and the extended ones. */
#include "mana/rdma_commands.h"
#include "rdma/carrier.h"
#include "rdma/completion_queue.h"
#include "rdma/device.h"
#include "rdma/keys.h"
#include "rdma/mode.h"

/* What the three create commands have in common. A region of 0 is a queue that it does not have. */
struct qp_plan {
    enum qp_type type;
    const struct qp_mode *mode;
    uint64_t pd, send_cq, receive_cq, srq;
    uint32_t doorbell_page;
    uint64_t regions[MANA_RC_QUEUES];
    uint32_t sq_stride, rq_stride;
};

static uint32_t find_users(struct qp *qp, const struct qp_plan *plan)
{
    qp->pd = device_find(qp->rdma, OBJECT_PD, plan->pd);
    qp->send_cq = device_find(qp->rdma, OBJECT_CQ, plan->send_cq);
    qp->receive_cq = device_find(qp->rdma, OBJECT_CQ, plan->receive_cq);
    if (plan->srq)
        qp->receives = device_find(qp->rdma, OBJECT_SRQ, plan->srq);
    if (!qp->pd || !qp->send_cq || !qp->receive_cq || !qp->receives)
        return command_refuse(EXT_STATUS_NOT_FOUND, "the PD, a CQ or the SRQ does not exist");
    if (qp->send_cq->extended != qp->extended || qp->receive_cq->extended != qp->extended)
        return command_refuse(EXT_STATUS_INVALID, "a CQ is of the other completion mode");
    return 0;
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
        qpn = queues_next_id(rdma->setup.queues, MANA_QUEUE_RQ);
    while (qpn && rdma_find_qp(rdma, qpn));
    return qpn;
}

/* The three queues that only MANA's RC QP has. `queue` is the plan of its requester SQ. */
static uint32_t open_rc_queues(struct qp *qp, const struct qp_plan *plan,
                               struct work_queue_plan queue)
{
    queue.trailer = 0;
    queue.rung = NULL;
    queue.id++;
    queue.region = plan->regions[MANA_RC_RESPONDER_SQ];
    uint32_t status = work_queue_open(qp->rdma, &qp->native.responder_sq, &queue);

    queue.id++;
    queue.region = plan->regions[MANA_RC_MEMORY_SQ];
    if (!status && queue.region)
        status = work_queue_open(qp->rdma, &qp->native.memory_sq, &queue);
    queue.type = MANA_QUEUE_RQ;
    queue.id = qp->qpn + 1;
    queue.region = plan->regions[MANA_RC_REQUESTER_RQ];
    queue.rung = native_read_rq_rung;
    return status ? status : work_queue_open(qp->rdma, &qp->native.read_rq, &queue);
}

static uint32_t open_queues(struct qp *qp, const struct qp_plan *plan)
{
    bool native_rc = plan->mode == &native_mode;
    struct work_queue_plan queue = {
        .type = MANA_QUEUE_SQ,
        .id = queues_next_id(qp->rdma->setup.queues, MANA_QUEUE_SQ),
        .doorbell_page = plan->doorbell_page,
        .region = plan->regions[MANA_RC_REQUESTER_SQ],
        .trailer = native_rc ? sizeof(struct mana_rollback) : 0,
        .extended = qp->extended,
        .stride = plan->sq_stride,
        .rung = qp_sq_rung,
    };
    uint32_t status = work_queue_open(qp->rdma, &qp->sq, &queue);

    if (!status && native_rc)
        status = open_rc_queues(qp, plan, queue);
    if (status || plan->srq)
        return status;
    queue.id = qp->qpn;
    queue.region = plan->regions[MANA_RC_RESPONDER_RQ];
    queue.trailer = 0;
    queue.stride = plan->rq_stride;
    return receive_queue_open(&qp->rq, qp->rdma, qp->pd, queue);
}

static uint32_t set_up(struct qp *qp, const struct qp_plan *plan)
{
    struct rdma *rdma = qp->rdma;
    uint32_t status = find_users(qp, plan);

    if (status)
        return status;
    qp->qpn = plan->type == QP_GSI ? MANA_GSI_QPN : next_qpn(rdma);
    if (rdma_find_qp(rdma, qp->qpn))
        return command_refuse(EXT_STATUS_BUSY, "there is a GSI queue pair already");
    status = qp->qpn ? open_queues(qp, plan) : EXT_STATUS_EXHAUSTED;
    if (status)
        return status;
    qp->handle = device_add(rdma, OBJECT_QP, qp);
    return qp->handle && !map_add(&rdma->qps, qp->qpn, qp) ? 0 : EXT_STATUS_EXHAUSTED;
}

static uint32_t create(struct rdma *rdma, const struct qp_plan *plan, struct qp **created)
{
    uint32_t status = device_room_for(rdma, OBJECT_QP);

    if (regions_repeat(plan->regions))
        return command_refuse(EXT_STATUS_INVALID, "two queues have the same region");
    if (status)
        return status;
    struct qp *qp = calloc(1, sizeof(*qp));

    if (!qp)
        return EXT_STATUS_EXHAUSTED;
    qp_init(qp, rdma, plan->type, plan->mode);
    status = set_up(qp, plan);
    if (status) {
        device_remove(rdma, OBJECT_QP, qp->handle);
        qp_close_queues(qp, false);
        free(qp);
        return status;
    }
    for (int i = 0; i < MANA_RC_QUEUES; i++)
        dma_regions_take(rdma->setup.regions, plan->regions[i]);
    qp->pd->users++;
    qp->send_cq->users++;
    qp->receive_cq->users++;
    qp->receives->users++;
    *created = qp;
    return MANA_STATUS_OK;
}

/* Linux passes these on unchecked. */
static bool limits_are_met(const struct mana_qp_limits *limits)
{
    return limits->send_wrs <= LIMIT_QUEUE_WQES && limits->receive_wrs <= LIMIT_QUEUE_WQES &&
           limits->send_sges <= LIMIT_RECEIVE_SGES && limits->receive_sges <= LIMIT_RECEIVE_SGES;
}

static uint32_t create_rc_qp(void *owner, const void *request, void *response)
{
    const struct mana_create_rc_qp_request *wanted = request;
    struct mana_create_rc_qp_response *reply = response;
    struct qp_plan plan = {
        .type = QP_RC,
        .mode = &native_mode,
        .pd = wanted->pd,
        .send_cq = wanted->send_cq,
        .receive_cq = wanted->receive_cq,
        .doorbell_page = wanted->doorbell,
    };
    struct qp *qp;

    if (!device_is_adapter(owner, wanted->adapter))
        return EXT_STATUS_NOT_FOUND;
    if (!limits_are_met(&wanted->limits) ||
        wanted->flags != (wanted->regions[MANA_RC_MEMORY_SQ] ? 0 : MANA_RC_NO_MEMORY_SQ))
        return command_refuse(EXT_STATUS_INVALID,
                              "a limit is too high, or the flags and the memory SQ disagree");
    for (int i = 0; i < MANA_RC_QUEUES; i++)
        plan.regions[i] = wanted->regions[i];
    uint32_t status = create(owner, &plan, &qp);

    if (status)
        return status;
    reply->handle = qp->handle;
    reply->ids[MANA_RC_REQUESTER_SQ] = qp->sq.queue.id;
    reply->ids[MANA_RC_RESPONDER_SQ] = qp->native.responder_sq.queue.id;
    reply->ids[MANA_RC_MEMORY_SQ] = qp->native.memory_sq.queue.id;
    reply->ids[MANA_RC_REQUESTER_RQ] = qp->native.read_rq.queue.id;
    reply->ids[MANA_RC_RESPONDER_RQ] = qp->qpn;
    return MANA_STATUS_OK;
}

static uint32_t create_ud_qp(void *owner, const void *request, void *response)
{
    const struct mana_create_ud_qp_request *wanted = request;
    struct mana_create_ud_qp_response *reply = response;
    const struct qp_plan plan = {
        .type = wanted->type,
        .mode = &native_datagram_mode,
        .pd = wanted->pd,
        .send_cq = wanted->send_cq,
        .receive_cq = wanted->receive_cq,
        .doorbell_page = wanted->doorbell,
        .regions[MANA_RC_REQUESTER_SQ] = wanted->regions[MANA_UD_SQ],
        .regions[MANA_RC_RESPONDER_RQ] = wanted->regions[MANA_UD_RQ],
    };
    struct qp *qp;

    if (!device_is_adapter(owner, wanted->adapter))
        return EXT_STATUS_NOT_FOUND;
    if (!limits_are_met(&wanted->limits) || (wanted->type != QP_GSI && wanted->type != QP_UD))
        return command_refuse(EXT_STATUS_INVALID,
                              "a limit is too high, or the type is neither GSI nor UD");
    uint32_t status = create(owner, &plan, &qp);

    if (status)
        return status;
    reply->handle = qp->handle;
    reply->ids[MANA_UD_SQ] = qp->sq.queue.id;
    reply->ids[MANA_UD_RQ] = qp->qpn;
    return MANA_STATUS_OK;
}

static uint32_t create_extended_qp(void *owner, const void *request, void *response)
{
    const struct ext_create_qp_request *wanted = request;
    struct ext_create_response *reply = response;
    const struct qp_plan plan = {
        .type = wanted->type,
        .mode = &extended_mode,
        .pd = wanted->pd,
        .send_cq = wanted->send_cq,
        .receive_cq = wanted->receive_cq,
        .srq = wanted->srq,
        .doorbell_page = wanted->doorbell_page,
        .regions[MANA_RC_REQUESTER_SQ] = wanted->sq_region,
        .regions[MANA_RC_RESPONDER_RQ] = wanted->rq_region,
        .sq_stride = wanted->sq_stride,
        .rq_stride = wanted->rq_stride,
    };
    struct qp *qp;

    if (wanted->type < QP_RC || wanted->type > QP_UD || (wanted->srq && wanted->rq_region))
        return EXT_STATUS_INVALID;
    uint32_t status = create(owner, &plan, &qp);

    if (status)
        return status;
    reply->handle = qp->handle;
    reply->id = qp->qpn;
    reply->sq_id = qp->sq.queue.id;
    return MANA_STATUS_OK;
}

static uint32_t destroy_qp(void *owner, const void *request, UNUSED void *response)
{
    const struct mana_destroy_request *destroy = request;
    struct qp *qp = device_find(owner, OBJECT_QP, destroy->handle);
    bool for_datagrams = destroy->request.header.code == MANA_CMD_DESTROY_UD_QP;

    if (!qp || !device_is_adapter(owner, destroy->adapter) ||
        for_datagrams != (qp->mode == &native_datagram_mode))
        return EXT_STATUS_NOT_FOUND;
    qp_catch_up(qp);
    qp_destroy(qp);
    return MANA_STATUS_OK;
}

const struct command qp_commands[] = {
    RDMA_COMMAND(MANA_CMD_CREATE_RC_QP, create_rc_qp, mana_create_rc_qp_request,
                 mana_create_rc_qp_response),
    RDMA_COMMAND(MANA_CMD_CREATE_UD_QP, create_ud_qp, mana_create_ud_qp_request,
                 mana_create_ud_qp_response),
    RDMA_COMMAND(EXT_CREATE_QP, create_extended_qp, ext_create_qp_request, ext_create_response),
    RDMA_COMMAND(MANA_CMD_DESTROY_QP, destroy_qp, mana_destroy_request, mana_response),
    RDMA_COMMAND(MANA_CMD_DESTROY_UD_QP, destroy_qp, mana_destroy_request, mana_response),
    {0},
};
