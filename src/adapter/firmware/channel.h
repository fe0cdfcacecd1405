/* The hardware channel: the rings that carry requests to the PF and its responses back. */
#pragma once

#include "command/command.h"
#include "engine/queue/cq.h"

#include "queue/eq.h"
#include "queue/wq.h"

struct firmware;

enum {
    /* Requests in flight: each gives two CQEs, and the CQ is one page. */
    CHANNEL_DEPTH = MANA_PAGE_SIZE / sizeof(struct mana_cqe) / 2,
};

/* All zeros is a closed channel. */
struct channel {
    struct firmware *firmware; /* NULL while closed */
    struct eq *eq;
    struct cq_ring cq;
    struct wq sq, rq;
    struct agenda_task task;
    struct linger_score score;
    struct list ready; /* replies that wait for a receive */
    struct list late;  /* replies that a fault holds back */
    uint32_t reply_count;
    uint32_t requests; /* so far */
    bool halted;       /* the driver has corrupted a ring */
};

/*
 * Opens the channel on the rings that `window` names, and posts the start-up events. Returns 0,
 * -EBUSY if it is open, -EINVAL for no such vector, -EFAULT for an unmapped ring, or -ENOMEM.
 */
int channel_open(struct channel *channel, struct firmware *firmware,
                 const struct mana_window *window);

/* Drops the replies not yet given. Harmless for a closed channel. */
void channel_close(struct channel *channel);
