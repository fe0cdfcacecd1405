/* What EQs and CQs share: entries handed over by owner bits, and arming by consumer index. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "engine/queue/queue.h"

/* Writes the entry at `*producer`, whose last word is `info` and the owner bits, and advances. */
static inline int entries_write(struct queue *queue, uint32_t *producer, uint32_t entry_size,
                                const void *data, uint32_t info)
{
    uint32_t data_size = entry_size - (uint32_t)sizeof(info);
    uint8_t *entry =
        memory_pointer(&queue->memory, (*producer * entry_size) & (queue->size - 1), entry_size);

    if (!entry || (uintptr_t)entry % sizeof(info))
        return -EFAULT;
    info |= MANA_PUT(MANA_ENTRY_OWNER, mana_owner(*producer, queue->size / entry_size));
    memcpy(entry, data, data_size);
    /* Pairs with the driver's acquiring read of the owner bits. */
    atomic_store_explicit((_Atomic uint32_t *)(entry + data_size), info, memory_order_release);
    ++*producer;
    return 0;
}

/*
 * Whether a doorbell's consumer index leaves entries unread. libmana can send an index that is
 * ahead of the producer; that waits for the next entry (inferred).
 */
static inline bool entries_are_unread(uint64_t doorbell, uint32_t producer, uint32_t entries)
{
    uint32_t period = MANA_OWNER_LAPS * entries;
    uint32_t unread = (producer - (uint32_t)MANA_GET(MANA_DOORBELL_INDEX, doorbell)) & (period - 1);

    return unread != 0 && unread <= period / 2;
}
