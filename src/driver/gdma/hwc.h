/* The hardware channel: carries requests to the PF, each with a deadline. */
#pragma once

#include "gdma/queue.h"

/* Establishes the channel and takes its start-up events. Waits. */
int hwc_open(struct gdma *gdma, struct refusal *why);

/* Lets as many requests be in flight as the PF announced. The public drivers send one at a time. */
void hwc_widen(struct gdma *gdma);

/* Undoes hwc_open(), also one that failed. No exchange may be in progress. Waits. */
void hwc_close(struct gdma *gdma);

/* A request and its reply. It must stay in place from hwc_send() until hwc_await() returns. */
struct hwc_exchange {
    void *reply;
    size_t capacity;
    struct task_event ended; /* start it zeroed */
};

/*
 * Sends a copy of `request->header.size` bytes, with a slot and an activity id filled in. A task
 * may send any number before it awaits the first, which is when the PF hears. Waits, for a slot.
 */
void hwc_send(struct gdma *gdma, struct mana_request *request, struct hwc_exchange *exchange);

/*
 * Returns the length of the reply, which is at least a header's, or -ETIMEDOUT, -EMSGSIZE for a
 * request that is too long, -EPROTO for a reply longer than `capacity`, or -ENODEV. Waits.
 */
int hwc_await(struct gdma *gdma, struct hwc_exchange *exchange);

/* Ends every exchange with -ENODEV. */
void hwc_abort(struct gdma *gdma);

/* Returns the largest request that the adapter takes, in bytes. */
uint32_t hwc_max_request(const struct gdma *gdma);

/* Has the PF post an event on the channel's own EQ, and waits for it. Waits. */
int hwc_test(struct gdma *gdma, struct refusal *why);

/* Handles the PF's events now: a reply that was polled for may have passed them. */
void hwc_take_events(struct gdma *gdma);
