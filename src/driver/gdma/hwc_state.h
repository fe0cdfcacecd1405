/* What the hardware channel's set-up and its exchanges share. */
#pragma once

#include "base/linger.h"
#include "gdma/hwc.h"
#include "mana/registers.h"

/* A request makes two entries on a CQ that holds 64. The rest is room for replies sent twice. */
#define HWC_MAX_DEPTH 16u

struct hwc_slot {
    bool in_use;
    uint32_t activity;
    uint32_t code;
    uint64_t deadline_ns;
    /* NULL past the deadline. The slot stays in use: the PF may still read it, and reply. */
    struct hwc_exchange *exchange;
};

struct hwc {
    struct gdma *gdma;
    struct gdma_queue rings[MANA_WINDOW_RINGS];
    bool established; /* the function may know the rings */
    struct task_event started;

    /* From the start-up events. */
    uint32_t most_depth, max_request, memory_key;
    uint32_t target_rq, target_cq;
    uint32_t keys_seen; /* a bit for each */

    uint32_t depth;              /* the slots in service */
    struct bus_mapping *buffers; /* a page for each slot's request, then as many for replies */
    struct hwc_slot slots[HWC_MAX_DEPTH];
    uint8_t receive_buffers[HWC_MAX_DEPTH]; /* that of each receive posted, by its number */
    uint32_t receives_posted;
    uint32_t receives_unrung; /* of those, how many the adapter has not been told of */
    bool requests_unrung;     /* one doorbell serves all that are sent before a task waits */
    uint32_t slots_in_use;
    uint32_t last_activity;
    uint32_t echoed_activity, echoed_code; /* of the latest reply; code 0 if it was no echo */
    struct task_lock admission;            /* held by the task that is next in line for a slot */
    struct task_event slot_freed;          /* which it waits for */
    sd_event_source *watchdog;             /* runs while replies are due */
    struct linger_score polling;
};

/* Puts one slot in service, and starts to take completions. */
int hwc_begin_receiving(struct hwc *hwc);
