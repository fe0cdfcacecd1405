/* A QP's own RQ or an SRQ: posted receives, and those who wait for one. */
#pragma once

#include "extension/wqe.h"
#include "loop/loop.h"
#include "rdma/work_queue.h"

struct pd;

struct receive_queue {
    struct work_queue ring;
    struct rdma *rdma;
    struct pd *pd;
    struct list waiters;
    uint64_t handle; /* the rest is an SRQ's */
    uint32_t users;
    uint32_t limit;
};

/* Has a task scheduled once a receive is posted. */
struct receive_waiter {
    struct list link;
    struct receive_queue *queue; /* NULL while not waiting */
    struct loop_task *task;
};

/* A receive that has left its queue. */
struct receive {
    struct list link;
    uint32_t position;
    uint32_t sge_count;
    uint64_t capacity;
    bool malformed;
    struct {
        struct ext_receive_wqe head; /* in MANA's own queues, `tag` means nothing */
        struct mana_sge sges[MANA_RQ_MAX_SGES];
    } wqe;
};

/* As work_queue_open(). The plan's type and handler are filled in here. */
uint32_t receive_queue_open(struct receive_queue *queue, struct rdma *rdma, struct pd *pd,
                            struct work_queue_plan plan);

/*
 * Whether `count` receives are posted. Looks for doorbells that woke nobody before it says no. For
 * a packed queue and a count above 1, yes is only a guess.
 */
bool receive_queue_may_hold(struct receive_queue *queue, uint32_t count);

/* The next receive, to be given back with receive_free(), or NULL. */
struct receive *receive_queue_take(struct receive_queue *queue);
void receive_free(struct rdma *rdma, struct receive *receive);

/* Waits once. The task is scheduled at once if a receive is there already. */
void receive_queue_wait(struct receive_queue *queue, struct receive_waiter *waiter);

/* Harmless for a waiter that is not waiting. */
void receive_waiter_cancel(struct receive_waiter *waiter);

/* Ends every wait, so that each waiter looks again. */
void receive_queue_wake(struct receive_queue *queue);

void srq_destroy(struct receive_queue *srq);
