/* Event queues, as the PF makes, tests and destroys them. */
#pragma once

#include "gdma/queue.h"

struct eq_layout {
    const struct gdma_device *device; /* whose doorbell page it is on, as all of Linux's are */
    uint64_t region;                  /* taken over on success */
    uint32_t size;
    uint32_t vector;
};

/* Makes an EQ for the daemon or a client. Waits. */
int eq_create(struct gdma *gdma, const struct eq_layout *layout, uint32_t *id, struct refusal *why);

/* Waits. */
void eq_destroy(struct gdma *gdma, struct mana_device_id device, uint32_t id);

/* Has the PF post a test event on one of the daemon's EQs, and waits for it. Waits. */
int eq_test(struct gdma_queue *eq, struct refusal *why);

/* Makes and tests one of the daemon's EQs, and its region. `handle` may not wait. Waits. */
int eq_open(struct gdma *gdma, struct gdma_queue *eq, struct eq_layout layout,
            void (*handle)(void *owner, const void *eqe), void *owner, struct refusal *why);

/* Undoes eq_open(), also one that failed. Waits. */
void eq_close(struct gdma_queue *eq);
