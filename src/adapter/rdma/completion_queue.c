/* Writes extended completions, and decides when they raise an event. */
#include "rdma/completion_queue.h"

#include <string.h>

#include "base/clock.h"
#include "rdma/device.h"
#include "rdma/qp.h"

static struct ext_cq_trailer *trailer_of(struct rdma_cq *cq)
{
    return dma_region_pointer(cq->cq.queue.region, cq->cq.queue.size,
                              sizeof(struct ext_cq_trailer));
}

static uint32_t written(const struct rdma_cq *cq)
{
    return cq->cq.producer - cq->cq.entries;
}

static bool is_armed(const struct rdma_cq *cq, struct ext_cq_trailer *trailer, bool solicited)
{
    return atomic_load(&trailer->arms) != cq->arms_served ||
           (solicited && atomic_load(&trailer->solicited_arms) != cq->solicited_arms_served);
}

/* Verbs: every QP that uses a CQ fails with it. This is rare enough to search for them. */
static void report_overrun(struct rdma_cq *cq)
{
    const struct ext_fault fault = {
        .reason = EXT_FAULT_CQ_OVERRUN,
        .operation = EXT_FAULT_NO_OPERATION,
        .detail = {cq->cq.queue.id, cq->cq.entries},
    };
    size_t cursor = 0;

    cq->overrun_reported = true;
    cq->rdma->counters.extended[EXT_PORT_CQ_OVERRUNS]++;
    device_raise(cq->rdma, EXT_EVENT_CQ_OVERRUN, cq->cq.queue.id);
    for (struct qp *qp; (qp = map_next(&cq->rdma->qps, &cursor));) {
        if ((qp->send_cq != cq && qp->receive_cq != cq) || qp->state == QP_RESET)
            continue;
        qp_record_fault(qp, &fault);
        qp_raise(qp, EXT_EVENT_QP_FATAL);
        qp_fail(qp);
    }
}

/* Runs after a batch of entries, so that a sleeping program is woken once for them all. */
static void notify(struct loop_task *task)
{
    struct rdma_cq *cq = container_of(task, struct rdma_cq, notify);
    struct ext_cq_trailer *trailer = trailer_of(cq);
    bool due = cq->event_due, solicited = cq->wrote_solicited;

    cq->event_due = cq->wrote_solicited = false;
    if (cq->overrun && !cq->overrun_reported)
        report_overrun(cq);
    if (!trailer || !cq->cq.eq)
        return;
    /*
     * Pairs with the fence between the program's arming and its poll. It may have armed just as an
     * entry was written, and then polled too early; but if it took every entry, it missed none.
     */
    atomic_thread_fence(memory_order_seq_cst);
    if (!due && (!is_armed(cq, trailer, solicited) || atomic_load(&trailer->polled) == written(cq)))
        return;
    cq->arms_served = atomic_load(&trailer->arms);
    cq->solicited_arms_served = atomic_load(&trailer->solicited_arms);
    atomic_store_explicit(&trailer->events, ++cq->events, memory_order_release);
    eq_post_and_raise(cq->cq.eq, MANA_EQE_COMPLETION, cq->cq.queue.id, 0);
}

void rdma_cq_init(struct rdma_cq *cq, struct rdma *rdma)
{
    cq->rdma = rdma;
    loop_task_init(&cq->notify, notify);
}

static bool has_room(struct rdma_cq *cq, struct ext_cq_trailer *trailer)
{
    if (written(cq) - cq->polled < cq->cq.entries)
        return true;
    /* Acquire: the program has finished reading the entries that it counts. */
    cq->polled = atomic_load_explicit(&trailer->polled, memory_order_acquire);
    return written(cq) - cq->polled < cq->cq.entries;
}

void rdma_cq_complete(struct rdma_cq *cq, struct ext_cqe *cqe, uint32_t queue_id)
{
    struct ext_cq_trailer *trailer = trailer_of(cq);
    bool solicited = cqe->code || (cqe->flags & EXT_CQE_SOLICITED);

    if (cq->overrun)
        return;
    if (unlikely(!trailer || !has_room(cq, trailer))) {
        if (cq->flags & EXT_CQ_IGNORE_OVERRUN)
            return;
        cq->overrun = true;
        if (trailer)
            atomic_store_explicit(&trailer->overrun, 1, memory_order_release);
        loop_schedule(cq->rdma->setup.loop, &cq->notify);
        return;
    }
    if (cq->flags & EXT_CQ_TIMESTAMPS)
        cqe->timestamp = clock_now_ns();
    if (cq->cq.eq) {
        cq->event_due = cq->event_due || is_armed(cq, trailer, solicited);
        cq->wrote_solicited |= solicited;
        loop_schedule(cq->rdma->setup.loop, &cq->notify);
    }
    cq_write(&cq->cq, cqe, queue_id, cqe->type == EXT_CQE_SEND);
}

uint32_t rdma_cq_move(struct rdma_cq *cq, struct dma_region *region)
{
    struct ext_cq_trailer *trailer = trailer_of(cq);
    uint32_t size = (uint32_t)(region->length - sizeof(*trailer));
    uint32_t entries = size / sizeof(struct ext_cqe);
    struct ext_cq_trailer *new_trailer = dma_region_pointer(region, size, sizeof(*trailer));

    if (!trailer || !new_trailer)
        return EXT_STATUS_BAD_ADDRESS;
    if (cq->overrun)
        return EXT_STATUS_WRONG_STATE;
    uint32_t polled = atomic_load(&trailer->polled);
    uint32_t unpolled = written(cq) - polled;
    struct queue old = cq->cq.queue;

    if (unpolled > MIN(entries, cq->cq.entries))
        return EXT_STATUS_INVALID;
    cq->cq.queue.region = region;
    cq->cq.queue.size = size;
    cq->cq.entries = cq->cq.producer = entries;
    cq->polled = 0;
    atomic_store(&new_trailer->events, cq->events);
    for (uint32_t i = 0; i < unpolled; i++) {
        struct ext_cqe cqe;

        if (!queue_read(&old, (polled + i) * (uint32_t)sizeof(cqe), &cqe, sizeof(cqe)))
            cq_write(&cq->cq, &cqe, MANA_GET(MANA_CQE_QUEUE, cqe.last), cqe.last & MANA_CQE_IS_SQ);
    }
    dma_region_destroy(old.region);
    return MANA_STATUS_OK;
}

void rdma_cq_destroy(struct rdma_cq *cq)
{
    struct rdma *rdma = cq->rdma;

    loop_cancel_task(&cq->notify);
    device_remove(rdma, OBJECT_CQ, cq->handle);
    cq_close(&cq->cq, rdma->setup.queues);
    dma_region_destroy(cq->cq.queue.region);
    if (cq->cq.eq)
        eq_put(cq->cq.eq);
    free(cq);
}
