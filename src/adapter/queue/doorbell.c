/* Gives out doorbell pages, and passes a doorbell to the queue that it names. */

#include <errno.h>

#include "queue/queue.h"

static const struct {
    enum mana_doorbell offset;
    enum mana_queue_type type;
} registers[] = {
    {MANA_DOORBELL_SQ, MANA_QUEUE_SQ},  {MANA_DOORBELL_RQ, MANA_QUEUE_RQ},
    {MANA_DOORBELL_PSN, MANA_QUEUE_RQ}, {MANA_DOORBELL_CQ, MANA_QUEUE_CQ},
    {MANA_DOORBELL_EQ, MANA_QUEUE_EQ},
};

void doorbell_write(const struct queues *queues, uint32_t page, uint32_t offset, uint64_t value)
{
    for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
        if (registers[i].offset != offset)
            continue;
        struct queue *queue =
            queues_find(queues, registers[i].type, (uint32_t)MANA_GET(MANA_DOORBELL_QUEUE, value));

        if (queue && queue->rung && queue->doorbell_page == page)
            queue->rung(queue, registers[i].offset, value);
    }
}

/* Pages rotate, so that one whose context is still attached is the last to be given again. */
int doorbells_allocate_page(struct queues *queues, uint32_t first)
{
    for (uint32_t step = 1; step <= DOORBELL_PAGES; step++) {
        uint32_t page = (queues->last_page + step) % DOORBELL_PAGES;

        if (page >= first && !doorbells_page_is_allocated(queues, page)) {
            queues->page_allocated[page] = true;
            return (int)(queues->last_page = page);
        }
    }
    return -ENOSPC;
}
