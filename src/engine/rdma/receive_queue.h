/* A QP's own RQ or an SRQ: posted receives, and those who wait for one. */
#pragma once

#include "base/list.h"
#include "engine/rdma/work_queue.h"
#include "extension/wqe.h"

struct receive_queue {
    struct engine_wq ring;
    uint32_t pd;
    struct list waiters; /* struct agenda_waiter, woken by the next post */
    uint32_t users;
    uint32_t limit; /* of an SRQ: one event is raised when a message leaves fewer receives */
};

/* A receive that has left its queue. */
struct receive {
    uint32_t position;
    uint64_t capacity;
    bool malformed;
    struct {
        struct ext_receive_wqe head; /* in MANA's own queues, `tag` means nothing */
        struct mana_sge sges[MANA_RQ_MAX_SGES];
    } wqe;
};

void receive_queue_init(struct receive_queue *queue, struct engine *engine, uint32_t pd,
                        const struct ring_spec *ring);

/* Fetches the next receive. False if there is none. */
bool receive_queue_take(struct engine *engine, struct receive_queue *queue,
                        struct receive *receive);
