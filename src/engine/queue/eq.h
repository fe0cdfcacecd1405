/* Event queues. The engines of one context may post to the same one at once. */
#pragma once

#include "base/lock.h"
#include "engine/queue/queue.h"

struct eq_ring {
    struct queue queue; /* with no memory, it drops what is posted */
    void (*raise)(struct eq_ring *eq, struct engine *from); /* `from` may be NULL */
    struct lock lock;
    uint32_t producer;
    bool armed;
};

/* Sets up an armed EQ over a ring of `size` bytes. */
void eq_ring_init(struct eq_ring *eq, struct memory memory, uint32_t size,
                  void (*raise)(struct eq_ring *eq, struct engine *from));

/*
 * Writes an entry, and raises the interrupt if the EQ is armed. `always` is for extended CQs, whose
 * EQs nobody arms.
 */
void eq_ring_post(struct eq_ring *eq, struct engine *from, bool always, uint8_t type,
                  uint32_t word0, uint32_t word1);
