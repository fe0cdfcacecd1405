/* A MANA function's GDMA layer: its registers, hardware channel, interrupts and commands. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "bus/memory.h"
#include "explain/refusal.h"
#include "mana/message.h"
#include "task/task.h"

struct hwc;
struct vectors;

/* They outlive resets, so the owner keeps them. */
struct gdma_counters {
    uint64_t commands;           /* sent to the PF */
    uint64_t command_failures;   /* answered with an error */
    uint64_t command_timeouts;   /* not answered by their deadline */
    uint64_t late_replies;       /* to commands that had timed out */
    uint64_t bad_replies;        /* short, duplicate, or to nothing that was asked */
    uint64_t region_messages;    /* create and add-pages commands */
    uint64_t interrupts;         /* taken by the daemon */
    uint64_t impossible_entries; /* in any queue, the clients' included */
};

/* One of the function's devices, and what registering it gave. Type 0: there is none. */
struct gdma_device {
    struct mana_device_id id;
    bool registered;
    uint32_t pd_id, memory_key, doorbell_page;
};

struct gdma {
    /* The owner sets these before gdma_start(). */
    struct bus *bus;
    struct gdma_counters *counters;
    uint32_t timeout_ms;
    uint32_t start_timeout_ms; /* for the channel's start-up events */
    /* The function can no longer be trusted. It is being reset, and has to be started anew. */
    void (*failed)(struct gdma *gdma, const char *reason);
    /* An event on the hardware channel's EQ that is not the channel's own. */
    void (*service_event)(struct gdma *gdma, uint8_t type, uint32_t data);

    bool broken;             /* commands fail at once */
    struct task_event quiet; /* the reset is over: the function uses no memory */

    /* From BAR0. */
    uint32_t version;
    uint64_t doorbell_base;
    uint32_t doorbell_stride;
    uint64_t window;

    /* From the PF. */
    uint64_t pf_flags;
    /* It is the software adapter: it takes several commands at once, in order, and echoes each. */
    bool ordered;
    struct gdma_device ethernet, rdma;
    uint32_t doorbell_page; /* of the daemon's own queues, unless they say otherwise */

    struct hwc *hwc;
    struct vectors *vectors;
    struct map watched_cqs; /* id -> struct gdma_queue */
};

/* Reads the registers and establishes the hardware channel. Waits. */
int gdma_start(struct gdma *gdma, struct refusal *why);

/* Undoes gdma_start(), also one that failed. Waits. */
void gdma_stop(struct gdma *gdma);

/* Gives up on the function: fails the commands in flight, resets it and tells the owner, once. */
void gdma_fail(struct gdma *gdma, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns where a doorbell page is in BAR0. */
uint64_t gdma_doorbell_offset(const struct gdma *gdma, uint32_t page);

/* Refuses a doorbell page, as the PF named it, that lies outside BAR0. */
int gdma_check_doorbell(const struct gdma *gdma, uint32_t page, struct refusal *why);

/* Reads BAR0. Waits. */
int gdma_read(struct gdma *gdma, uint64_t offset, unsigned int width, uint64_t *value,
              struct refusal *why);

/* The end of a bus call. Give the call gdma_bus_done and one of these, zeroed but for `why`. */
struct bus_outcome {
    struct task_event event;
    struct refusal *why;
};

void gdma_bus_done(void *outcome, int error);

/* Returns the outcome of a bus call that returned `started`, and words an error. Waits. */
int gdma_await_bus(struct gdma *gdma, int started, struct bus_outcome *outcome);
