/* Gives event queues their ids and vectors, and keeps each while it is used. */
#include "queue/eq.h"

#include <errno.h>
#include <stdlib.h>

#include "queue/interrupts.h"

static void raise_vector(struct eq_ring *ring, struct engine *from UNUSED)
{
    interrupts_raise(eq_of(ring)->queues->interrupts, eq_of(ring)->vector);
}

int eq_create(struct queues *queues, struct dma_region *region, uint32_t doorbell_page,
              uint32_t vector)
{
    struct eq *eq = malloc(sizeof(*eq));

    if (!eq)
        return -ENOMEM;
    *eq = (struct eq){.queues = queues, .holders = 1, .vector = vector};
    eq_ring_init(&eq->ring, dma_region_memory(region), (uint32_t)region->length, raise_vector);
    int error = queues_add_new(queues, &eq->ring.queue, doorbell_page);

    if (error) {
        free(eq);
        return error;
    }
    list_append(&queues->eqs, &eq->link);
    return (int)eq->ring.queue.id;
}

void eq_disable(struct eq *eq)
{
    queues_remove(eq->queues, &eq->ring.queue);
    list_remove(&eq->link);
    dma_region_destroy(eq->ring.queue.memory.base);
    eq->ring.queue.memory.base = NULL;
    eq_put(eq);
}

void eq_disable_all(struct queues *queues)
{
    list_for_each_safe (eq, &queues->eqs, struct eq, link)
        eq_disable(eq);
}

struct eq *eq_find(const struct queues *queues, uint32_t id)
{
    struct queue *queue = queues_find(queues, MANA_QUEUE_EQ, id);

    return queue ? container_of(queue, struct eq, ring.queue) : NULL;
}

struct eq *eq_get(struct queues *queues, uint32_t id)
{
    struct eq *eq = eq_find(queues, id);

    if (eq)
        eq->holders++;
    return eq;
}

void eq_put(struct eq *eq)
{
    if (eq && --eq->holders == 0)
        free(eq);
}

void eq_post(struct eq *eq, uint8_t type, uint32_t word0, uint32_t word1)
{
    eq_ring_post(&eq->ring, NULL, false, type, word0, word1);
}
