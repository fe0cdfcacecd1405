/*
 * The way to one peer: a send window and a round-trip time that its RC queue pairs share.
 *
 * They share because a thousand queue pairs with a window each would flood the peer however small
 * those windows became. When the window is full they queue for it, and are served in order.
 */
#pragma once

#include <stdint.h>

#include "base/list.h"

struct roce_qp;

enum {
    ROCE_WINDOW_MIN = 4,
    ROCE_WINDOW_INITIAL = 32,
    ROCE_WINDOW_MAX = 256,
};

struct roce_path {
    uint32_t window;      /* in packets: it grows while they arrive, and shrinks at a loss */
    uint32_t threshold;   /* below it the window doubles each round, above it grows by a step */
    uint32_t earned;      /* towards the next packet of growth, in 1/window */
    uint64_t quiet_until; /* losses before then are taken for the last one */
    uint32_t in_flight;
    uint64_t round_trip; /* smoothed, in nanoseconds; 0 until measured */
    uint64_t variation;
    struct list waiting;
};

void roce_path_init(struct roce_path *path);

/* The next three serve a queue pair with no path too. */

/* How many packets `qp` may send now. With 0 it has been queued, and will be scheduled. */
unsigned roce_path_admit(struct roce_qp *qp);

/* Takes `qp` out of the queue, and makes `packets` its share of what is in flight. */
void roce_path_leave(struct roce_qp *qp, uint32_t packets);

/* Lowers the share of `qp` to `packets` at most. `arrived` says that the rest reached the peer. */
void roce_path_release(struct roce_qp *qp, uint64_t packets, bool arrived);

void roce_path_measure(struct roce_path *path, uint64_t round_trip);

/* A packet of `qp` was lost on its path, if it has one. */
void roce_path_lost(struct roce_qp *qp);

/* How long silence lasts before a packet has probably been lost. */
uint64_t roce_path_loss_delay(const struct roce_path *path);
