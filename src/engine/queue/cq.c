/* MANA's completion queues: entries with owner bits, armed by doorbell. */
#include "engine/queue/cq.h"

#include "base/macros.h"
#include "engine/queue/entries.h"

void cq_ring_notify(struct cq_ring *cq)
{
    if (cq->armed && cq->eq)
        eq_ring_post(cq->eq, cq->queue.engine, false, MANA_EQE_COMPLETION, cq->queue.id, 0);
    cq->armed = false;
}

/* A doorbell without the arm bit only keeps the CQ alive, and leaves it armed if it was. */
static void cq_rung(struct queue *queue, enum mana_doorbell doorbell UNUSED, uint64_t value)
{
    struct cq_ring *cq = container_of(queue, struct cq_ring, queue);

    if (!(value & MANA_DOORBELL_ARM))
        return;
    cq->armed = true;
    if (entries_are_unread(value, cq->producer, cq->entries))
        cq_ring_notify(cq);
}

void cq_ring_init(struct cq_ring *cq, struct memory memory, uint32_t size, struct eq_ring *eq)
{
    *cq = (struct cq_ring){
        .queue = {.type = MANA_QUEUE_CQ, .memory = memory, .size = size, .rung = cq_rung},
        .eq = eq,
        .entries = size / sizeof(struct mana_cqe),
        .producer = size / sizeof(struct mana_cqe),
    };
}

int cq_ring_write(struct cq_ring *cq, const void *data, uint32_t queue_id, bool is_sq)
{
    return entries_write(&cq->queue, &cq->producer, sizeof(struct mana_cqe), data,
                         MANA_PUT(MANA_CQE_QUEUE, queue_id) | MANA_PUT(MANA_CQE_IS_SQ, is_sq));
}

int cq_ring_post(struct cq_ring *cq, const void *data, uint32_t queue_id, bool is_sq)
{
    int error = cq_ring_write(cq, data, queue_id, is_sq);

    if (!error)
        cq_ring_notify(cq);
    return error;
}
