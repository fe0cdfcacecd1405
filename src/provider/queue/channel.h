/* Completion channels: an EQ, whose interrupt is the channel's descriptor. */
#pragma once

#include "queue/cq.h"

struct channel {
    struct ibv_comp_channel base;
    uint32_t handle;
    struct held interrupt; /* the `fd` that the program sees */
    struct list link;      /* among the context's */
    pthread_mutex_t lock;
    pthread_cond_t acknowledged;
    struct entry_ring ring;
    struct doorbell doorbell; /* native */
    bool relayed;             /* the daemon writes the ring, which is no EQ and has no doorbell */
    struct hosted_eq hosted;
    struct map cqs; /* by id */
    atomic_bool hung_up;
    struct list pending; /* CQs with events to deliver */
};

static inline struct channel *channel_of(struct ibv_comp_channel *base)
{
    return container_of(base, struct channel, base);
}

/* These return as their manual pages say. */
struct ibv_comp_channel *channel_create(struct ibv_context *base);
int channel_destroy(struct ibv_comp_channel *base);
int channel_get_event(struct ibv_comp_channel *base, struct ibv_cq **cq, void **cq_context);
void channel_acknowledge(struct ibv_cq *base, unsigned count);

/* Closes the descriptor and frees the table, for a context that closes with the channel open. */
void channel_clear(struct channel *channel);

/* Starts delivering a CQ's events. Returns 0 or a negative errno. */
int channel_attach(struct cq *cq);

/* Gives a CQ the id that it got when it was put on a vPort. Returns 0 or a negative errno. */
int channel_renumber(struct cq *cq, uint32_t id);

/* Stops reading the CQ's trailer, which is about to be freed or replaced, or starts again. */
void channel_pause(struct cq *cq, bool paused);

/* Drops a paused CQ's undelivered events, and waits until the delivered ones are acknowledged. */
void channel_detach(struct cq *cq);

/* Raises an event that the device did not. */
void channel_raise(struct cq *cq);

/* The device has gone: as with the kernel's channels, waiting gives EIO when no event is left. */
void channel_hang_up(struct channel *channel);
