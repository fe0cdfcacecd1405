/* An RDMA CQ of either mode. An extended one adds overrun detection and arming through memory. */
#pragma once

#include "extension/cqe.h"
#include "loop/loop.h"
#include "queue/cq.h"

struct rdma;

struct rdma_cq {
    struct cq cq;
    struct rdma *rdma;
    uint64_t handle;
    uint32_t users; /* QPs, once for each side */
    bool extended;

    uint32_t flags;  /* enum ext_cq_flag */
    uint32_t polled; /* the trailer's count when it was last read */
    uint32_t arms_served, solicited_arms_served;
    uint32_t events;
    bool event_due;       /* an entry was written while armed for it */
    bool wrote_solicited; /* since `notify` last ran */
    bool overrun, overrun_reported;
    struct loop_task notify;
};

/* Sets up the extended part of a new CQ, or of one whose ring is MANA's own. */
void rdma_cq_init(struct rdma_cq *cq, struct rdma *rdma);

/* Adds an entry to an extended CQ. Its event, or its overrun, is raised from a task. */
void rdma_cq_complete(struct rdma_cq *cq, struct ext_cqe *cqe, uint32_t queue_id);

/* Moves an extended CQ's unpolled entries to `region`, which it then uses. Returns a status. */
uint32_t rdma_cq_move(struct rdma_cq *cq, struct dma_region *region);

void rdma_cq_destroy(struct rdma_cq *cq);
