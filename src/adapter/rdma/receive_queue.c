/* Hands out receives. Posting one wakes nobody, so the adapter asks when it needs to know. */
#include "rdma/receive_queue.h"

#include "rdma/device.h"

void receive_waiter_cancel(struct receive_waiter *waiter)
{
    struct receive_queue *queue = waiter->queue;

    if (!queue)
        return;
    list_remove(&waiter->link);
    waiter->queue = NULL;
    doorbells_want_receives(queue->rdma->setup.doorbells, queue->ring.queue.doorbell_page, false);
}

void receive_queue_wake(struct receive_queue *queue)
{
    list_for_each_safe (waiter, &queue->waiters, struct receive_waiter, link) {
        receive_waiter_cancel(waiter);
        loop_schedule(queue->rdma->setup.loop, waiter->task);
    }
}

void receive_queue_wait(struct receive_queue *queue, struct receive_waiter *waiter)
{
    if (waiter->queue == queue)
        return;
    receive_waiter_cancel(waiter);
    waiter->queue = queue;
    list_append(&queue->waiters, &waiter->link);
    doorbells_want_receives(queue->rdma->setup.doorbells, queue->ring.queue.doorbell_page, true);
    if (receive_queue_may_hold(queue, 1))
        receive_queue_wake(queue);
}

static void rung(struct queue *ring, enum mana_doorbell doorbell, uint64_t value)
{
    struct receive_queue *queue = container_of(ring, struct receive_queue, ring.queue);

    if (doorbell != MANA_DOORBELL_RQ)
        return;
    queue->ring.producer = (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value);
    receive_queue_wake(queue);
}

uint32_t receive_queue_open(struct receive_queue *queue, struct rdma *rdma, struct pd *pd,
                            struct work_queue_plan plan)
{
    queue->rdma = rdma;
    queue->pd = pd;
    list_init(&queue->waiters);
    plan.type = MANA_QUEUE_RQ;
    plan.rung = rung;
    return work_queue_open(rdma, &queue->ring, &plan);
}

static bool holds(const struct work_queue *ring, uint32_t count)
{
    return ring->producer - ring->consumer > (count - 1) * MAX(ring->stride, MANA_WQE_UNIT);
}

bool receive_queue_may_hold(struct receive_queue *queue, uint32_t count)
{
    if (holds(&queue->ring, count))
        return true;
    doorbells_collect(queue->rdma->setup.doorbells, queue->ring.queue.doorbell_page);
    return holds(&queue->ring, count);
}

struct receive *receive_queue_take(struct receive_queue *queue)
{
    if (!receive_queue_may_hold(queue, 1))
        return NULL;
    struct receive *receive = pool_get(&queue->rdma->receives, sizeof(*receive));
    uint32_t size;

    if (!receive)
        return NULL;
    receive->position = queue->ring.consumer;
    receive->wqe.head = (struct ext_receive_wqe){0};
    receive->malformed = work_queue_fetch(queue->rdma, &queue->ring, &receive->wqe, &size);
    receive->sge_count =
        receive->malformed ? 0 : MANA_GET(MANA_WQE_SGE_COUNT, receive->wqe.head.header[1]);
    receive->capacity = 0;
    for (uint32_t i = 0; i < receive->sge_count; i++)
        receive->capacity += receive->wqe.sges[i].length;
    if (queue->limit && !receive_queue_may_hold(queue, queue->limit)) {
        queue->limit = 0;
        device_raise(queue->rdma, EXT_EVENT_SRQ_LIMIT, queue->ring.queue.id);
    }
    return receive;
}

void receive_free(struct rdma *rdma, struct receive *receive)
{
    pool_put(&rdma->receives, receive);
}
