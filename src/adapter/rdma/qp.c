/* A queue pair's life: its task, its failure, its reset and its end. */
#include <string.h>

#include "rdma/carrier.h"
#include "rdma/completion_queue.h"
#include "rdma/device.h"
#include "rdma/keys.h"
#include "rdma/mode.h"
#include "rdma/requester.h"
#include "rdma/responder.h"

static void run(struct loop_task *task)
{
    struct qp *qp = container_of(task, struct qp, task);

    if (qp->state == QP_RTS || qp->state == QP_SQD) {
        (qp->carrier ? carrier_run : datagram_run)(qp);
        return;
    }
    if (qp->state >= QP_SQE)
        requester_flush(qp);
    if (qp->state == QP_ERR)
        responder_flush(qp);
}

void qp_init(struct qp *qp, struct rdma *rdma, enum qp_type type, const struct qp_mode *mode)
{
    qp->rdma = rdma;
    qp->type = type;
    qp->mode = mode;
    qp->extended = mode == &extended_mode;
    qp->receives = &qp->rq;
    qp->flush_waiter.task = &qp->task;
    loop_task_init(&qp->task, run);
    loop_task_init(&qp->native.report, native_report_psn);
    list_init(&qp->taken);
    list_init(&qp->windows);
}

void qp_sq_rung(struct queue *queue, UNUSED enum mana_doorbell doorbell, uint64_t value)
{
    struct qp *qp = container_of(queue, struct qp, sq.queue);

    work_queue_advance(&qp->sq, (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value));
    loop_schedule(qp->rdma->setup.loop, &qp->task);
}

void qp_catch_up(struct qp *qp)
{
    doorbells_collect(qp->rdma->setup.doorbells, qp->sq.queue.doorbell_page);
    if (list_is_empty(&qp->task.link))
        return;
    loop_cancel_task(&qp->task);
    run(&qp->task);
}

/* Senders that wait for one of its receives must find out that none will come. */
static void disconnect(struct qp *qp, enum qp_state state)
{
    carrier_close(qp);
    qp->state = state;
    qp->draining = false;
    receive_queue_wake(qp->receives);
}

void qp_fail(struct qp *qp)
{
    if (qp->state == QP_ERR)
        return;
    disconnect(qp, QP_ERR);
    requester_flush(qp);
    responder_flush(qp);
    if (qp->receives != &qp->rq)
        qp_raise(qp, EXT_EVENT_LAST_WQE);
}

void qp_reset(struct qp *qp)
{
    disconnect(qp, QP_RESET);
    requester_reset(qp);
    responder_reset(qp);
    list_for_each_safe (window, &qp->windows, struct key, qp_link)
        window_unbind(window);
    loop_cancel_task(&qp->task);
    loop_cancel_task(&qp->native.report);
    qp->attributes = (struct qp_attributes){0};
}

void qp_close_queues(struct qp *qp, bool regions_taken)
{
    struct work_queue *queues[] = {&qp->sq, &qp->rq.ring, &qp->native.read_rq,
                                   &qp->native.responder_sq, &qp->native.memory_sq};

    for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
        work_queue_close(qp->rdma, queues[i], regions_taken);
}

void qp_destroy(struct qp *qp)
{
    struct rdma *rdma = qp->rdma;

    qp_reset(qp);
    map_remove(&rdma->qps, qp->qpn);
    device_remove(rdma, OBJECT_QP, qp->handle);
    qp_close_queues(qp, true);
    qp->pd->users--;
    qp->send_cq->users--;
    qp->receive_cq->users--;
    qp->receives->users--;
    free(qp);
}

void qp_raise(struct qp *qp, enum ext_event event)
{
    if (qp->extended)
        device_raise(qp->rdma, event, qp->qpn);
    else if (event <= EXT_EVENT_QP_ACCESS_ERROR)
        eq_post(qp->rdma->fatal_eq, MANA_EQE_QP_FATAL, qp->qpn, 0);
}

static enum mana_port_counter counter_for(uint16_t code)
{
    static const struct {
        uint16_t first, last;
        enum mana_port_counter counter;
    } ranges[] = {
        {MANA_ERROR_PACKET_LENGTH, MANA_ERROR_PACKET_LENGTH, MANA_COUNTER_LOCAL_LENGTH_ERROR},
        {MANA_ERROR_REMOTE_KEY, MANA_ERROR_REMOTE_RANGE, MANA_COUNTER_REMOTE_ACCESS_ERROR},
        {MANA_ERROR_RECEIVE_TOO_SHORT, MANA_ERROR_RECEIVE_TOO_SHORT,
         MANA_COUNTER_LOCAL_LENGTH_ERROR},
        {MANA_ERROR_RECEIVE_WQE, MANA_ERROR_RECEIVE_WQE, MANA_COUNTER_MALFORMED_WQE},
        {MANA_ERROR_NAK_INVALID_REQUEST, MANA_ERROR_NAK_INVALID_REQUEST,
         MANA_COUNTER_NAK_INVALID_REQUEST},
        {MANA_ERROR_NAK_ACCESS, MANA_ERROR_NAK_ACCESS, MANA_COUNTER_NAK_ACCESS},
        {MANA_ERROR_NAK_OPERATION, MANA_ERROR_NAK_OPERATION, MANA_COUNTER_NAK_OPERATION},
        {MANA_ERROR_RNR_RETRIES_EXCEEDED, MANA_ERROR_RNR_RETRIES_EXCEEDED,
         MANA_COUNTER_RNR_RETRIES_EXCEEDED},
        {MANA_ERROR_RECEIVE_KEY, MANA_ERROR_RECEIVE_RANGE, MANA_COUNTER_LOCAL_PROTECTION_ERROR},
        {MANA_ERROR_RETRIES_EXCEEDED, MANA_ERROR_RETRIES_EXCEEDED, MANA_COUNTER_RETRIES_EXCEEDED},
        {MANA_ERROR_SEND_RIGHTS, MANA_ERROR_SEND_KEY, MANA_COUNTER_LOCAL_PROTECTION_ERROR},
        {MANA_ERROR_WQE_SIZE, MANA_ERROR_WQE_MTU, MANA_COUNTER_MALFORMED_WQE},
        {MANA_ERROR_MEMORY_FIRST, MANA_ERROR_MEMORY_LAST, MANA_COUNTER_LOCAL_PROTECTION_ERROR},
    };

    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
        if (code >= ranges[i].first && code <= ranges[i].last)
            return ranges[i].counter;
    }
    return MANA_COUNTER_LOCAL_QP_ERROR;
}

void qp_record_fault(struct qp *qp, const struct ext_fault *fault)
{
    struct rdma *rdma = qp->rdma;
    struct ext_fault record = *fault;

    record.qpn = qp->qpn;
    if (qp_is_connected_type(qp)) {
        record.peer_qpn = qp->attributes.peer_qpn;
        memcpy(record.peer_gid, qp->attributes.path.destination_gid, sizeof(record.peer_gid));
    }
    qp->counters[EXT_QP_COUNTER_ERRORS]++;
    rdma->counters.mana[counter_for(fault->code)]++;
    rdma->counters.mana[MANA_COUNTER_FATAL_ERRORS] += qp->type == QP_RC;
    if (fault_log_add(&rdma->faults, &record))
        device_raise(rdma, EXT_EVENT_FAULTS, 0);
}

void qp_count_message(struct qp *qp, bool sent, enum operation operation, uint32_t length)
{
    static const enum mana_port_counter received[] = {
        [OPERATION_SEND] = MANA_COUNTER_RX_SENDS,
        [OPERATION_WRITE] = MANA_COUNTER_RX_WRITES,
        [OPERATION_READ] = MANA_COUNTER_RX_READS,
    };
    struct port_counters *port = &qp->rdma->counters;
    bool bytes_left = sent != (operation == OPERATION_READ);

    qp->counters[sent ? EXT_QP_COUNTER_MESSAGES_SENT : EXT_QP_COUNTER_MESSAGES_RECEIVED]++;
    port->extended[sent ? EXT_PORT_MESSAGES_SENT : EXT_PORT_MESSAGES_RECEIVED]++;
    if (operation_is_atomic(operation)) {
        port->extended[EXT_PORT_ATOMICS_RECEIVED] += !sent;
        return;
    }
    port->mana[received[operation]] += !sent;
    qp->counters[bytes_left ? EXT_QP_COUNTER_BYTES_SENT : EXT_QP_COUNTER_BYTES_RECEIVED] += length;
    port->extended[bytes_left ? EXT_PORT_BYTES_SENT : EXT_PORT_BYTES_RECEIVED] += length;
    port->mana[bytes_left ? MANA_COUNTER_TX_BYTES : MANA_COUNTER_RX_BYTES] += length;
}
