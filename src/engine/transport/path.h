/*
 * The way to one peer: a send window, a rate and a round-trip time that its RC queue pairs share.
 *
 * They share because a thousand queue pairs with a window each would flood the peer however small
 * those windows became. When the window is full they queue for it, and are served in order.
 */
#pragma once

#include <stdint.h>

#include "base/list.h"
#include "engine/transport/rate.h"

struct roce_qp;

enum {
    ROCE_WINDOW_MIN = 4,
    ROCE_WINDOW_INITIAL = 32,
    ROCE_WINDOW_MAX = 32768,
};

struct roce_path {
    uint32_t window;       /* in packets: it grows while they arrive, and shrinks at a loss */
    uint32_t threshold;    /* below it the window doubles each round, above it grows by a step */
    uint32_t acknowledged; /* in this round, which ends when that is a window */
    uint32_t rounds;       /* since the last loss */
    bool is_lossy;         /* those are few */
    uint64_t since_loss;   /* packets that have arrived */
    uint32_t earned;       /* towards the next packet of growth */
    uint64_t quiet_until;  /* losses before then are taken for the last one */
    uint32_t in_flight;
    uint64_t round_trip; /* smoothed, in nanoseconds; 0 until measured */
    uint64_t variation;
    uint8_t backoff;           /* of probes, since the last measurement, which they prevent */
    uint64_t least_round_trip; /* what it takes with no queue on the way */
    struct list waiting;

    struct roce_rate rate;
    bool notifies;       /* the peer has sent a congestion notification */
    uint32_t losses;     /* since ECN was last claimed anew */
    uint64_t deaf_until; /* it is not claimed before then */
};

void roce_path_init(struct roce_path *path);

/* The next four serve a queue pair with no path too. */

/* How many packets of payload its rate lets `qp` send in this turn. With 0 it will get another. */
unsigned roce_path_budget(struct roce_qp *qp);

/* How many packets `qp` may send now. With 0 it has been queued, and will be scheduled. */
unsigned roce_path_admit(struct roce_qp *qp);

/* Takes `qp` out of the queue, and makes `packets` its share of what is in flight. */
void roce_path_leave(struct roce_qp *qp, uint32_t packets);

/* Lowers the share of `qp` to `packets` at most. `arrived` says that the rest reached the peer. */
void roce_path_release(struct roce_qp *qp, uint64_t packets, bool arrived);

/* Whether a turn that ends before the PSN `end` is to ask for an ACK. */
bool roce_path_wants_ack(const struct roce_qp *qp, uint64_t end);

void roce_path_measure(struct roce_path *path, uint64_t round_trip);

/* A packet of `qp` was lost on its path, if it has one. */
void roce_path_lost(struct roce_qp *qp);

/* How long silence lasts before a packet has probably been lost. */
uint64_t roce_path_loss_delay(const struct roce_path *path);

/* The ECN bits to send with. Marks are of use only while the peer may be telling us of them. */
uint8_t roce_path_ecn(struct roce_qp *qp);
