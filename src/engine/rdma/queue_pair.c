/* A queue pair's life: its task, its failure, its reset and its end. */
#include "engine/rdma/keys.h"
#include "engine/rdma/mode.h"
#include "engine/rdma/receive_side.h"
#include "engine/rdma/send_side.h"
#include "engine/rdma/xrc.h"

/* It was the only request under way as it went, so the ACK that is not sent would name the oldest
 * PSN. */
static void complete_placed_write(struct engine_qp *qp)
{
    struct roce_packet ack = {.service = ROCE_RC,
                              .operation = ROCE_ACKNOWLEDGE,
                              .syndrome = ROCE_ACK,
                              .psn = qp->roce.requester.unacked & ROCE_PSN_MASK};

    qp->placed = false;
    roce_qp_receive(&qp->roce, &ack);
}

static void take_turn(struct agenda_task *task)
{
    struct engine_qp *qp = container_of(task, struct engine_qp, task);

    if (likely(qp_receives(qp)))
        (qp_is_connected_type(qp) ? connection_turn : datagram_turn)(qp);
    if (unlikely(qp->placed))
        complete_placed_write(qp);
    if (unlikely(qp->state >= QP_SQE))
        send_side_flush(qp);
    if (unlikely(qp->state == QP_ERR))
        receive_side_flush(qp);
}

static void timer_expired(struct agenda_timer *timer)
{
    struct engine_qp *qp = container_of(timer, struct engine_qp, timer);

    if (qp_is_connected_type(qp))
        roce_qp_expire(&qp->roce);
    else
        agenda_schedule(&qp->engine->agenda, &qp->task);
}

static void sq_rung(struct queue *queue, UNUSED enum mana_doorbell doorbell, uint64_t value)
{
    struct engine_qp *qp = container_of(queue, struct engine_qp, sq.queue);

    qp->sq.producer = (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value);
    agenda_schedule(&qp->engine->agenda, &qp->task);
}

/* Verbs: every QP that uses a CQ fails with it. This is rare enough to search for them. */
static void fail_users(struct engine_cq *cq)
{
    const struct ext_fault fault = {
        .reason = EXT_FAULT_CQ_OVERRUN,
        .operation = EXT_FAULT_NO_OPERATION,
        .detail = {cq->cq.queue.id, cq->cq.entries},
    };
    size_t cursor = 0;

    for (struct engine_qp *qp; (qp = map_next(&cq->cq.queue.engine->host->qps, &cursor));) {
        if ((qp->send_cq != cq && qp->receive_cq != cq) || qp->state == QP_RESET)
            continue;
        qp_record_fault(qp, &fault);
        qp_raise(qp, EXT_EVENT_QP_FATAL);
        qp_fail(qp);
    }
}

struct engine_qp *qp_create_unlisted(struct engine *engine, const struct qp_spec *spec)
{
    struct engine_host *host = engine->host;
    uint32_t stride = spec->srq ? spec->srq->ring.stride : spec->rings[QP_RQ].stride;
    struct engine_qp *qp = calloc(1, sizeof(*qp) + (stride ? stride : MANA_RQ_WQE_MAX_SIZE));

    if (!qp)
        return NULL;
    qp->engine = engine;
    qp->status =
        &host->status->qps[directory_find_qp(host->directory, spec->qpn).slot % CONTEXT_QPS];
    qp->qpn = spec->qpn;
    qp->type = spec->type >= QP_XRC_SEND ? QP_RC : spec->type;
    qp->pd = spec->pd;
    qp->extended = spec->send_cq->extended;
    qp->mode = spec->type >= QP_XRC_SEND ? &xrc_mode
               : qp->extended            ? &extended_mode
               : spec->type == QP_RC     ? &native_mode
                                         : &native_datagram_mode;
    qp->timer.expired = timer_expired;
    agenda_task_init(&qp->task, take_turn);
    agenda_task_init(&qp->native.report, native_report_psn);
    agenda_waiter_init(&qp->link_waiter, &engine->agenda, &qp->task);
    agenda_waiter_init(&qp->receive_waiter, &engine->agenda, &qp->task);
    agenda_waiter_init(&qp->held_ack.waiter, &engine->agenda, &qp->task);
    list_init(&qp->windows);

    engine_wq_init(&qp->sq, engine, MANA_QUEUE_SQ, &spec->rings[QP_SQ], sq_rung);
    engine_wq_init(&qp->native.read_rq, engine, MANA_QUEUE_RQ, &spec->rings[QP_READ_RQ],
                   native_read_rq_rung);
    receive_queue_init(&qp->rq, engine, spec->pd, &spec->rings[QP_RQ]);
    qp->receives = spec->srq ? spec->srq : &qp->rq;
    if (!qp->receives->users++)
        qp->receives->ring.queue.engine = engine;
    engine_cq_use(qp->send_cq = spec->send_cq, engine, fail_users);
    engine_cq_use(qp->receive_cq = spec->receive_cq, engine, fail_users);
    if (spec->type == QP_XRC_SRQ)
        qp->state = QP_INIT; /* until its end begins, with a reset */
    return qp;
}

struct engine_qp *engine_qp_create(struct engine *engine, const struct qp_spec *spec)
{
    struct engine_qp *qp = qp_create_unlisted(engine, spec);

    if (!qp || map_add(&engine->host->qps, spec->qpn, qp) == 0)
        return qp;
    qp_destroy_unlisted(qp);
    return NULL;
}

struct queue *engine_qp_queue(struct engine_qp *qp, enum qp_ring ring)
{
    return ring == QP_SQ   ? &qp->sq.queue
           : ring == QP_RQ ? &qp->rq.ring.queue
                           : &qp->native.read_rq.queue;
}

bool engine_qp_spans_engines(const struct engine_qp *qp)
{
    return qp->send_cq->cq.queue.engine != qp->engine ||
           qp->receive_cq->cq.queue.engine != qp->engine ||
           qp->receives->ring.queue.engine != qp->engine;
}

static void withdraw_offer(const struct engine_qp *qp)
{
    if (qp->engine->direct.offered == qp)
        direct_write_withdraw(qp->engine);
}

/* It keeps its link, on which a NAK may be about to go. */
static void stop_in(struct engine_qp *qp, enum qp_state state)
{
    withdraw_offer(qp);
    connection_stop(qp);
    agenda_cancel_timer(&qp->engine->agenda, &qp->timer);
    list_remove(&qp->link_waiter.link);
    list_remove(&qp->receive_waiter.link);
    qp_set_state(qp, state, false);
}

void qp_fail(struct engine_qp *qp)
{
    if (qp->state == QP_ERR)
        return;
    stop_in(qp, QP_ERR);
    send_side_flush(qp);
    receive_side_flush(qp);
    if (qp->receives != &qp->rq)
        qp_raise(qp, EXT_EVENT_LAST_WQE);
}

/* Everything posted is forgotten, with no completion. */
static void reset_qp(struct engine_qp *qp)
{
    stop_in(qp, QP_RESET);
    send_side_reset(qp);
    receive_side_reset(qp);
    list_for_each_safe (window, &qp->windows, struct engine_key, qp_link)
        window_unbind(window);
    agenda_cancel_task(&qp->task);
    agenda_cancel_task(&qp->native.report);
    link_put(qp->link);
    qp->link = NULL;
    qp->by_socket = false;
    qp->attributes = (struct qp_attributes){0};
    qp->status->send_psn = qp->status->receive_psn = 0;
}

void qp_destroy_unlisted(struct engine_qp *qp)
{
    reset_qp(qp);
    qp->send_cq->users--;
    qp->receive_cq->users--;
    qp->receives->users--;
    free(qp);
}

void engine_qp_destroy(struct engine_qp *qp)
{
    engine_qp_modify(qp, QP_RESET, NULL, false);
    map_remove(&qp->engine->host->qps, qp->qpn);
    qp_destroy_unlisted(qp);
}

/* Enters a state between INIT and SQD, or stays in SQE. */
static void enter_state(struct engine_qp *qp, enum qp_state next, bool drain_event)
{
    enum qp_state previous = qp->state;
    bool starts_drain = next == QP_SQD && previous == QP_RTS;

    if (previous == QP_RTR && next == QP_RTS)
        qp->send_psn = qp->fetch_psn = qp->status->send_psn = qp->attributes.send_psn;
    qp_set_state(qp, next,
                 starts_drain ? qp->oldest != qp->fetched : next == QP_SQD && qp->draining);
    if (starts_drain)
        qp->drain_event = drain_event;
    if (starts_drain && drain_event && !qp->draining)
        qp_raise(qp, EXT_EVENT_SQ_DRAINED);
    if (qp_is_connected_type(qp) && next >= QP_RTR)
        connection_follow(qp, previous);
    agenda_schedule(&qp->engine->agenda, &qp->task);
}

void engine_qp_modify(struct engine_qp *qp, enum qp_state next,
                      const struct qp_attributes *attributes, bool drain_event)
{
    if (next == QP_RESET) {
        if (qp_serves_xrc_srq(qp))
            xrc_close(qp);
        reset_qp(qp);
    } else if (next == QP_ERR) {
        qp_fail(qp);
    } else if (qp->state != QP_ERR) {
        withdraw_offer(qp);
        qp->attributes = *attributes;
        enter_state(qp,
                    next == QP_STATES || (qp->state == QP_SQE && next != QP_RTS) ? qp->state : next,
                    drain_event);
    }
}

void engine_host_clear(struct engine_host *host)
{
    struct map qps = host->qps; /* set aside, as a walk cannot bear removals */
    size_t cursor = 0;

    host->qps = (struct map){0};
    for (struct engine_qp *qp; (qp = map_next(&qps, &cursor));)
        engine_qp_destroy(qp);
    map_clear(&qps);
    cursor = 0;
    for (struct engine_key *key; (key = map_next(&host->keys, &cursor));)
        free(key);
    map_clear(&host->keys);
}
