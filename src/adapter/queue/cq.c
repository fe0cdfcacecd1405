/* Gives a completion queue its id. */
#include "queue/cq.h"

#include <errno.h>

int cq_open(struct cq_ring *cq, struct queues *queues, struct dma_region *region, uint32_t size,
            struct eq *eq, uint32_t doorbell_page)
{
    cq_ring_init(cq, dma_region_memory(region), size, eq_ring_of(eq));
    cq->queue.id = queues_next_id(queues, MANA_QUEUE_CQ);
    cq->queue.doorbell_page = doorbell_page;
    return cq->queue.id ? queues_add(queues, &cq->queue) : -ENOSPC;
}

void cq_close(struct cq_ring *cq, struct queues *queues)
{
    queues_remove(queues, &cq->queue);
}
