/* Flushes the requests that the device will not: in MANA's error state, and after a device dies. */
#pragma once

#include "queue/cq.h"
#include "queue/work_queue.h"

/* From now on an open queue's requests are flushed, after the entries that its CQ holds. */
void flush_start(struct work_queue *queue);

/*
 * For a locked context whose device has gone: flushes each queue that takes requests. An SRQ is
 * closed, and what it holds goes to whichever of its users' CQs is polled.
 */
void flush_context(struct context *context);

/* Tells the CQ of a flushing queue that it has more. */
void flush_schedule(struct work_queue *queue);

/* Takes the queue off its CQ's list. */
void flush_stop(struct work_queue *queue);

static inline bool flush_is_due(const struct cq *cq)
{
    return atomic_load_explicit(&cq->flush_due, memory_order_relaxed);
}

/* Gives up to `room` flushed completions, and their count. The CQ is locked and its ring empty. */
int flush_poll(struct cq *cq, int room, struct ibv_wc *wc);
