/* Work queues of the hardware channel and the Ethernet port. */
#pragma once

#include "loop/loop.h"
#include "queue/queue.h"

/* The PD and memory key that the function's own driver gets for bus addresses. */
#define WQ_BUS_PD 0x00fffff0u
#define WQ_BUS_KEY 0x00000b05u

/* Positions count bytes and run free. */
struct wq {
    struct queue queue;
    uint32_t producer;
    uint32_t consumer;
    struct loop *loop;
    struct agenda_task *task; /* if set, scheduled by each doorbell */
};

/* A private copy of one WQE. */
struct wqe {
    uint32_t position;
    uint32_t sge_count;
    const struct mana_sge *sges; /* in `bytes` */
    union {
        struct mana_wqe_header header;
        _Alignas(struct mana_sge) uint8_t bytes[MANA_SQ_WQE_MAX_SIZE];
    };
};

/* Sets up an empty SQ or RQ over all of `region`, which stays the caller's. `task` may be NULL. */
void wq_init(struct wq *wq, enum mana_queue_type type, struct dma_region *region, struct loop *loop,
             struct agenda_task *task);

static inline bool wq_is_empty(const struct wq *wq)
{
    return wq->producer == wq->consumer;
}

/*
 * Takes the next WQE. Returns 0, -EAGAIN if there is none, -EFAULT if the ring is not mapped, or
 * -EBADMSG if the doorbell or the WQE's size is impossible. A failure takes nothing.
 */
int wq_fetch(struct wq *wq, struct wqe *wqe);

/* The total length of a WQE's SGEs. */
uint64_t wqe_length(const struct wqe *wqe);

/* For SGEs of bus addresses: copies the SGEs' first `length` bytes. Returns 0, -EACCES for a wrong
 * key, or -EFAULT. */
int wqe_copy(const struct wqe *wqe, struct dma_space *space, void *bytes, uint32_t length,
             enum memory_access access);
