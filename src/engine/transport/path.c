/* Shares one peer's send window fairly, and estimates the round trip as TCP does. */
#include "base/clock.h"
#include "engine/transport/turn.h"

#define LEAST_LOSS_DELAY (500 * NS_PER_US)
#define FIRST_LOSS_DELAY (10 * NS_PER_MS)

enum {
    LEAST_STEP = 2,
    MOST_STEP = 8,
    KEEP_TENTHS = 7, /* what a loss leaves of the window */
};

void roce_path_init(struct roce_path *path)
{
    *path = (struct roce_path){.window = ROCE_WINDOW_INITIAL, .threshold = ROCE_WINDOW_MAX};
    list_init(&path->waiting);
}

/*
 * Half the window at most, so that one burst travels while the last is acknowledged. A sliver is
 * not offered, since a burst costs the same system calls whatever its size.
 */
static unsigned room(const struct roce_path *path)
{
    uint32_t size = path->window;
    uint32_t burst = MIN((size + 1) / 2, ROCE_TURN_PACKETS);
    uint32_t spare = size > path->in_flight ? size - path->in_flight : 0;

    return spare * 2 >= burst ? MIN(spare, burst) : 0;
}

static struct roce_qp *first_waiting(struct roce_path *path)
{
    return list_first(&path->waiting, struct roce_qp, requester.waiting_link);
}

static void set_share(struct roce_qp *qp, uint32_t packets)
{
    struct roce_path *path = qp->path;

    path->in_flight += packets - qp->requester.share;
    qp->requester.share = packets;
    if (!list_is_empty(&path->waiting) && room(path))
        roce_owner_schedule(first_waiting(path));
}

unsigned roce_path_admit(struct roce_qp *qp)
{
    struct roce_path *path = qp->path;

    if (!path)
        return roce_turn_budget(qp);
    if (list_is_empty(&qp->requester.waiting_link))
        list_append(&path->waiting, &qp->requester.waiting_link);
    return first_waiting(path) == qp ? room(path) : 0;
}

void roce_path_leave(struct roce_qp *qp, uint32_t packets)
{
    if (!qp->path)
        return;
    list_remove(&qp->requester.waiting_link);
    set_share(qp, packets);
}

static void grow_window(struct roce_path *path, uint32_t arrived)
{
    /* Packets gained in a round without loss. A small window suggests many senders to one queue. */
    uint32_t step = MIN(MAX(1 + path->window / 5, LEAST_STEP), MOST_STEP);

    arrived = MIN(arrived, path->window);
    if (path->window < path->threshold) {
        path->window = MIN(path->window + arrived, path->threshold);
        return;
    }
    path->earned += arrived * step;
    uint32_t gained = path->earned / path->window;
    path->earned %= path->window;
    path->window = MIN(path->window + gained, ROCE_WINDOW_MAX);
}

void roce_path_release(struct roce_qp *qp, uint64_t packets, bool arrived)
{
    struct roce_path *path = qp->path;
    uint32_t share = MIN(qp->requester.share, packets);

    if (!path)
        return;
    /* A window that is not being filled has not been shown to be too small. */
    if (arrived && (!list_is_empty(&path->waiting) || path->in_flight * 2 >= path->window))
        grow_window(path, qp->requester.share - share);
    set_share(qp, share);
}

void roce_path_measure(struct roce_path *path, uint64_t round_trip)
{
    if (!path->round_trip) {
        path->round_trip = round_trip;
        path->variation = round_trip / 2;
        return;
    }
    uint64_t error = MAX(round_trip, path->round_trip) - MIN(round_trip, path->round_trip);
    path->variation = (3 * path->variation + error) / 4;
    path->round_trip = (7 * path->round_trip + round_trip) / 8;
}

void roce_path_lost(struct roce_qp *qp)
{
    struct roce_path *path = qp->path;

    if (!path || roce_owner_now(qp) < path->quiet_until)
        return;
    path->quiet_until = roce_owner_now(qp) + path->round_trip;
    path->window = path->threshold = MAX(path->window * KEEP_TENTHS / 10, ROCE_WINDOW_MIN);
    path->earned = 0;
}

uint64_t roce_path_loss_delay(const struct roce_path *path)
{
    if (!path->round_trip)
        return FIRST_LOSS_DELAY;
    return MAX(path->round_trip + MAX(4 * path->variation, path->round_trip), LEAST_LOSS_DELAY);
}
