/*
 * Keeps a streaming adapter off a core where it waits for its turn. With no core idle, the kernel
 * wakes a packet's receiver on its sender's core. Two adapters then take turns on one, while a
 * program that would yield to either polls on the other.
 */
#pragma once

#include <pthread.h>
#include <sched.h>

#include "base/clock.h"
#include "loop/loop.h"

enum {
    PINNING_LOOK_NS = 20 * NS_PER_MS,
    PINNING_STREAM_BYTES = 256 * 1024, /* between two looks */
};

struct pinning {
    struct loop *loop;
    struct loop_timer timer;
    bool watching, pinned;
    int cpu;           /* while pinned */
    cpu_set_t allowed; /* from before */
    size_t bytes;      /* since the last look */
    uint64_t looked_ns, waited_ns;
};

void pinning_init(struct pinning *pinning, struct loop *loop);

/* Gives the thread its cores back. */
void pinning_stop(struct pinning *pinning);

/* Counts bytes that went through a socket, and has the loop look while they make a stream. */
void pinning_count(struct pinning *pinning, size_t bytes);

/* One look. `waited_ns` is all the time that the thread has spent ready, but not running. */
void pinning_look(struct pinning *pinning, uint64_t now_ns, uint64_t waited_ns);

/* As pthread_create(), but the new thread does not inherit a pin that nothing would take off it. */
int pinning_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
