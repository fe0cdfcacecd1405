/* An RDMA CQ of either mode. An extended one adds overrun detection and arming through memory. */
#pragma once

#include "base/agenda.h"
#include "engine/queue/cq.h"
#include "engine/rdma/objects.h"
#include "extension/cqe.h"

struct engine_cq {
    struct cq_ring cq;
    uint32_t users; /* QPs, once for each side */
    bool extended;

    uint32_t flags;  /* enum ext_cq_flag */
    uint32_t polled; /* the trailer's count when it was last read */
    uint32_t arms_served, solicited_arms_served;
    uint32_t events;
    bool event_due;       /* an entry was written while armed for it */
    bool wrote_solicited; /* since `notify` last ran */
    bool overrun, overrun_reported;
    bool awaited;   /* the program may sleep until its next event, so it counts as eager */
    bool was_armed; /* ever */
    /* Fails the queue pairs that use it. */
    void (*overran)(struct engine_cq *cq);
    struct agenda_task notify;

    /* As in struct ext_moderate_cq_request. */
    uint16_t moderation_count, moderation_us;
    uint64_t held_until; /* of an event that waits for more entries, or 0 */
    struct agenda_timer hold;
};

/* An event that was being held is raised now. */
void engine_cq_moderate(struct engine_cq *cq, uint16_t count, uint16_t period_us);

/* Adds an entry to an extended CQ. Its event, or its overrun, is raised from a task. */
void engine_cq_complete(struct engine_cq *cq, struct ext_cqe *cqe, uint32_t queue_id);

/* Adds an entry to MANA's own CQ, and raises its event if it is armed. */
void engine_cq_post(struct engine_cq *cq, const void *entry, uint32_t queue_id, bool is_sq);

/* Counts a queue pair of `engine` among its users. The first brings the CQ to that engine. */
void engine_cq_use(struct engine_cq *cq, struct engine *engine,
                   void (*overran)(struct engine_cq *cq));
