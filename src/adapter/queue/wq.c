/* Work queues of the hardware channel and the Ethernet port. */
#include "queue/wq.h"

#include <errno.h>

static void rung(struct queue *queue, enum mana_doorbell doorbell, uint64_t value)
{
    struct wq *wq = container_of(queue, struct wq, queue);

    if (doorbell == MANA_DOORBELL_PSN)
        return;
    wq->producer = (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value);
    if (wq->task)
        agenda_schedule(&wq->loop->agenda, wq->task);
}

void wq_init(struct wq *wq, enum mana_queue_type type, struct dma_region *region, struct loop *loop,
             struct agenda_task *task)
{
    *wq = (struct wq){{type, 0, dma_region_memory(region), (uint32_t)region->length, .rung = rung},
                      .loop = loop,
                      .task = task};
}

int wq_fetch(struct wq *wq, struct wqe *wqe)
{
    uint32_t posted = wq->producer - wq->consumer;
    uint32_t limit = wq->queue.type == MANA_QUEUE_SQ ? MANA_SQ_WQE_MAX_SIZE : MANA_RQ_WQE_MAX_SIZE;

    if (!posted)
        return -EAGAIN;
    if (posted > wq->queue.size || posted % MANA_WQE_UNIT)
        return -EBADMSG;
    if (!queue_read(&wq->queue, wq->consumer, wqe->bytes, MANA_WQE_UNIT))
        return -EFAULT;

    uint32_t oob_code = MANA_GET(MANA_WQE_OOB_CODE, wqe->header.flags);

    wqe->position = wq->consumer;
    wqe->sge_count = MANA_GET(MANA_WQE_SGE_COUNT, wqe->header.flags);
    wqe->sges = (const struct mana_sge *)(wqe->bytes + mana_wqe_sge_offset(oob_code));
    uint32_t size = mana_wqe_size(oob_code, wqe->sge_count);
    if (!mana_wqe_sge_offset(oob_code) || size > MIN(limit, posted))
        return -EBADMSG;
    if (!queue_read(&wq->queue, wq->consumer + MANA_WQE_UNIT, wqe->bytes + MANA_WQE_UNIT,
                    size - MANA_WQE_UNIT))
        return -EFAULT;
    wq->consumer += size;
    return 0;
}

uint64_t wqe_length(const struct wqe *wqe)
{
    uint64_t length = 0;

    for (uint32_t i = 0; i < wqe->sge_count; i++)
        length += wqe->sges[i].length;
    return length;
}

int wqe_copy(const struct wqe *wqe, struct dma_space *space, void *bytes, uint32_t length,
             enum memory_access access)
{
    const struct memory bus = dma_space_memory(space);
    uint32_t done = 0;

    for (uint32_t i = 0; i < wqe->sge_count && done < length; i++) {
        const struct mana_sge *sge = &wqe->sges[i];
        uint32_t part = MIN(sge->length, length - done);

        if (sge->key != WQ_BUS_KEY)
            return -EACCES;
        if (!memory_copy(&bus, sge->address, (uint8_t *)bytes + done, part, access))
            return -EFAULT;
        done += part;
    }
    return done == length ? 0 : -EFAULT;
}
