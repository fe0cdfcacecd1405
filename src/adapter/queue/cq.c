/* MANA's completion queues: entries with owner bits, armed by doorbell. */
#include "queue/cq.h"

#include "base/macros.h"
#include "queue/entries.h"

void cq_notify(struct cq *cq)
{
    if (cq->armed && cq->eq)
        eq_post(cq->eq, MANA_EQE_COMPLETION, cq->queue.id, 0);
    cq->armed = false;
}

/* A doorbell without the arm bit only keeps the CQ alive, and leaves it armed if it was. */
static void rung(struct queue *queue, enum mana_doorbell doorbell UNUSED, uint64_t value)
{
    struct cq *cq = container_of(queue, struct cq, queue);

    if (!(value & MANA_DOORBELL_ARM))
        return;
    cq->armed = true;
    if (entries_are_unread(value, cq->producer, cq->entries))
        cq_notify(cq);
}

int cq_open(struct cq *cq, struct queues *queues, struct dma_region *region, uint32_t size,
            struct eq *eq, uint32_t doorbell_page)
{
    uint32_t id = queues_next_id(queues, MANA_QUEUE_CQ);

    *cq = (struct cq){
        .queue = {MANA_QUEUE_CQ, id, doorbell_page, region, size, rung},
        .eq = eq,
        .entries = size / sizeof(struct mana_cqe),
        .producer = size / sizeof(struct mana_cqe),
    };
    return id ? queues_add(queues, &cq->queue) : -ENOSPC;
}

void cq_close(struct cq *cq, struct queues *queues)
{
    queues_remove(queues, &cq->queue);
}

int cq_write(struct cq *cq, const void *data, uint32_t queue_id, bool is_sq)
{
    return entries_write(&cq->queue, &cq->producer, sizeof(struct mana_cqe), data,
                         MANA_PUT(MANA_CQE_QUEUE, queue_id) | MANA_PUT(MANA_CQE_IS_SQ, is_sq));
}

int cq_post(struct cq *cq, const void *data, uint32_t queue_id, bool is_sq)
{
    int error = cq_write(cq, data, queue_id, is_sq);

    if (!error)
        cq_notify(cq);
    return error;
}
