/* Completion queues of the hardware channel and the Ethernet port. */
#pragma once

#include "engine/queue/cq.h"
#include "queue/eq.h"

/*
 * Sets up an unarmed CQ over the first `size` bytes of `region` and adds it to the table under a
 * new id. The caller keeps the region and its hold on the EQ. Returns 0, -ENOSPC or -ENOMEM.
 */
int cq_open(struct cq_ring *cq, struct queues *queues, struct dma_region *region, uint32_t size,
            struct eq *eq, uint32_t doorbell_page);

void cq_close(struct cq_ring *cq, struct queues *queues);
