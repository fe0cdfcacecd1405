/* The rings that the daemon itself posts to and polls. */
#pragma once

#include "gdma/gdma.h"

#define GDMA_NO_DOORBELL UINT32_MAX

struct gdma_queue {
    struct gdma *gdma;
    struct bus_mapping *memory;
    uint32_t size; /* bytes */
    /* The DMA region to create the queue from. Set it to 0 when that command has taken it over. */
    uint64_t region;
    uint32_t id;                  /* the owner sets it from the response */
    uint32_t doorbell_page;       /* the daemon's own; GDMA_NO_DOORBELL until that is known */
    uint32_t produced;            /* work queues: bytes posted, free-running */
    uint32_t consumed;            /* EQs and CQs: entries taken, free-running */
    uint32_t announced;           /* CQs: `consumed` at the latest doorbell */
    bool armed;                   /* CQs */
    bool idle;                    /* CQs: the owner expects nothing, and arms it when it does */
    struct mana_device_id device; /* EQs: the one that commands about it name */
    /* Watched CQs and EQs. */
    void (*handle)(void *owner, const void *entry);
    void (*overflowed)(void *owner); /* an EQ has lost entries; may be NULL */
    void *owner;
    struct list link;
    struct task_event tested; /* an EQ has had its test event */
};

enum gdma_work_queue {
    GDMA_SEND_QUEUE,
    GDMA_RECEIVE_QUEUE,
};

/* Makes a ring of `size` bytes, a power of two from 4096 up, with no region. Waits. */
int gdma_queue_allocate(struct gdma *gdma, struct gdma_queue *queue, uint32_t size,
                        struct refusal *why);

/* The same, with its region. Waits. */
int gdma_queue_open(struct gdma *gdma, struct gdma_queue *queue, uint32_t size,
                    struct refusal *why);

/* Makes a ring that the adapter has let go of as new, and unwatched. All zeros is nothing. */
void gdma_queue_empty(struct gdma_queue *queue);

/* Frees a ring that the adapter has let go of, and its region if any. All zeros is nothing. Waits.
 */
void gdma_queue_close(struct gdma_queue *queue);

/*
 * Copies in a whole WQE, a multiple of 32 bytes, and rings the doorbell. The adapter publishes no
 * consumer position, so the caller keeps within the ring by counting completions.
 */
void gdma_queue_post(struct gdma_queue *queue, enum gdma_work_queue kind, const void *wqe,
                     uint32_t size);

/* The two halves of gdma_queue_post(), so that one doorbell can serve several WQEs. */
void gdma_queue_write(struct gdma_queue *queue, const void *wqe, uint32_t size);
void gdma_queue_ring(struct gdma_queue *queue, enum gdma_work_queue kind);

/*
 * Arms a CQ that reports to one of the daemon's EQs, and from now on calls `handle` from the event
 * loop with a copy of each 64-byte entry. It may not wait. gdma_queue_close() ends that.
 * Returns 0, -ENOMEM, or -EEXIST if the PF gave the id twice.
 */
int gdma_cq_watch(struct gdma_queue *cq, void (*handle)(void *owner, const void *cqe), void *owner);

/* Hands a watched CQ's entries to its handler. */
void gdma_cq_poll(struct gdma_queue *cq);

/* Asks for an event when a watched CQ has an entry, unless that has been asked. */
void gdma_cq_arm(struct gdma_queue *cq);

/* Polls a watched CQ and, unless it is idle, arms it. */
void gdma_cq_drain(struct gdma_queue *cq);

/* The same for an EQ. Test events skip the handler, and those of a watched CQ drain that. */
void gdma_eq_drain(struct gdma_queue *eq);
