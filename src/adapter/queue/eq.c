/* Event queues, and the interrupts that they raise. */
#include "queue/eq.h"

#include <stdlib.h>

#include "pci/interrupts.h"
#include "queue/entries.h"
#include "queue/table.h"

struct eq {
    struct queue queue; /* its region is NULL once the EQ is disabled */
    struct queues *queues;
    struct list link;
    uint32_t holders; /* the table is one */
    uint32_t vector;
    uint32_t producer;
    bool armed;
};

static void raise_vector(struct eq *eq)
{
    eq->armed = false;
    interrupts_raise(eq->queues->interrupts, eq->vector);
}

static void rung(struct queue *queue, enum mana_doorbell doorbell UNUSED, uint64_t value)
{
    struct eq *eq = container_of(queue, struct eq, queue);

    if (!(value & MANA_DOORBELL_ARM))
        return;
    eq->armed = true;
    if (entries_are_unread(value, eq->producer, queue->size / sizeof(struct mana_eqe)))
        raise_vector(eq);
}

int eq_create(struct queues *queues, struct dma_region *region, uint32_t doorbell_page,
              uint32_t vector)
{
    uint32_t id = queues_next_id(queues, MANA_QUEUE_EQ);

    if (!id)
        return -ENOSPC;

    struct eq *eq = malloc(sizeof(*eq));

    if (!eq)
        return -ENOMEM;
    *eq = (struct eq){
        .queue = {MANA_QUEUE_EQ, id, doorbell_page, region, (uint32_t)region->length, rung},
        .queues = queues,
        .holders = 1,
        .vector = vector,
        .producer = (uint32_t)(region->length / sizeof(struct mana_eqe)),
        .armed = true,
    };

    int error = queues_add(queues, &eq->queue);

    if (error) {
        free(eq);
        return error;
    }
    list_append(&queues->eqs, &eq->link);
    return (int)id;
}

void eq_disable(struct eq *eq)
{
    queues_remove(eq->queues, &eq->queue);
    list_remove(&eq->link);
    dma_region_destroy(eq->queue.region);
    eq->queue.region = NULL;
    eq_put(eq);
}

void eq_disable_all(struct queues *queues)
{
    list_for_each_safe (eq, &queues->eqs, struct eq, link)
        eq_disable(eq);
}

void eq_set_vector(struct eq *eq, uint32_t vector)
{
    eq->vector = vector;
}

struct eq *eq_get(struct queues *queues, uint32_t id)
{
    struct queue *queue = queues_find(queues, MANA_QUEUE_EQ, id);

    if (!queue)
        return NULL;

    struct eq *eq = container_of(queue, struct eq, queue);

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
    const uint32_t data[3] = {word0, word1};

    if (eq->queue.region &&
        entries_write(&eq->queue, &eq->producer, sizeof(struct mana_eqe), data, type) == 0 &&
        eq->armed)
        raise_vector(eq);
}

void eq_post_and_raise(struct eq *eq, uint8_t type, uint32_t word0, uint32_t word1)
{
    eq->armed = true;
    eq_post(eq, type, word0, word1);
}
