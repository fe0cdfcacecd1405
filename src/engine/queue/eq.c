/* Event queues, and when they interrupt. */
#include "engine/queue/eq.h"

#include "engine/queue/entries.h"

static void eq_rung(struct queue *queue, enum mana_doorbell doorbell UNUSED, uint64_t value)
{
    struct eq_ring *eq = container_of(queue, struct eq_ring, queue);

    if (!(value & MANA_DOORBELL_ARM))
        return;
    lock_take(&eq->lock);
    bool unread = entries_are_unread(value, eq->producer, queue->size / sizeof(struct mana_eqe));

    eq->armed = !unread;
    lock_release(&eq->lock);
    if (unread)
        eq->raise(eq, NULL);
}

void eq_ring_init(struct eq_ring *eq, struct memory memory, uint32_t size,
                  void (*raise)(struct eq_ring *eq, struct engine *from))
{
    *eq = (struct eq_ring){
        .queue = {.type = MANA_QUEUE_EQ, .memory = memory, .size = size, .rung = eq_rung},
        .raise = raise,
        .producer = size / sizeof(struct mana_eqe),
        .armed = true,
    };
}

void eq_ring_post(struct eq_ring *eq, struct engine *from, bool always, uint8_t type,
                  uint32_t word0, uint32_t word1)
{
    const uint32_t data[3] = {word0, word1};

    lock_take(&eq->lock);
    bool raises =
        eq->queue.memory.base &&
        entries_write(&eq->queue, &eq->producer, sizeof(struct mana_eqe), data, type) == 0 &&
        (eq->armed || always);

    eq->armed &= !raises;
    lock_release(&eq->lock);
    if (raises)
        eq->raise(eq, from);
}
