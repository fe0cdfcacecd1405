/*
 * Keeps a streaming adapter off a core where it waits for its turn. With no core idle, the kernel
 * wakes a packet's receiver on its sender's core. Two adapters then take turns on one, while a
 * program that would yield to either polls on the other.
 */
#pragma once

#include <sched.h>

#include "base/clock.h"
#include "loop/loop.h"

enum {
    PLACEMENT_LOOK_NS = 20 * NS_PER_MS,
    PLACEMENT_STREAM_BYTES = 256 * 1024, /* between two looks */
};

struct placement {
    struct loop *loop;
    struct loop_timer timer;
    bool watching, pinned;
    int cpu;           /* while pinned */
    cpu_set_t allowed; /* from before */
    size_t bytes;      /* since the last look */
    uint64_t looked_ns, waited_ns;
};

void placement_init(struct placement *placement, struct loop *loop);

/* Gives the thread its cores back. */
void placement_stop(struct placement *placement);

/* Counts bytes that went through a socket, and has the loop look while they make a stream. */
void placement_count(struct placement *placement, size_t bytes);

/* One look. `waited_ns` is all the time that the thread has spent ready, but not running. */
void placement_look(struct placement *placement, uint64_t now_ns, uint64_t waited_ns);
