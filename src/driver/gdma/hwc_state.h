/* What the hardware channel's set-up and its exchanges share. */
#pragma once

#include "gdma/hwc.h"
#include "mana/registers.h"

/* A request makes two entries on a CQ that holds 64. The rest is room for replies sent twice. */
#define HWC_MAX_DEPTH 16u

enum hwc_slot_state {
    HWC_SLOT_FREE,
    HWC_SLOT_WAITING,
    HWC_SLOT_ANSWERED,  /* its task has yet to run */
    HWC_SLOT_ABANDONED, /* past its deadline: the PF may still read the request, and reply */
};

struct hwc_slot {
    enum hwc_slot_state state;
    uint32_t activity;
    void *reply;
    size_t capacity;
    int result;
    struct task_event wake;
};

struct hwc {
    struct gdma *gdma;
    struct gdma_queue rings[MANA_WINDOW_RINGS];
    bool established; /* the function may know the rings */
    struct task_event started;

    /* From the start-up events. */
    uint32_t depth, max_request, memory_key;
    uint32_t keys_seen; /* a bit for each */

    struct bus_mapping *buffers; /* a page for each slot's request, then as many for replies */
    struct hwc_slot slots[HWC_MAX_DEPTH];
    uint8_t receive_buffers[HWC_MAX_DEPTH]; /* that of each receive posted, by its number */
    uint32_t receives_posted;
    uint32_t last_activity;
    struct task_lock admission;   /* held by the task that is next in line for a slot */
    struct task_event slot_freed; /* which it waits for */
};

/* Posts a receive for every slot, and starts to take completions. */
int hwc_begin_receiving(struct hwc *hwc);
