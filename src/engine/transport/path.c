/* Shares one peer's send window fairly, and estimates the round trip as TCP does. */
#include "base/clock.h"
#include "engine/transport/turn.h"

#define LEAST_PATIENCE (500 * NS_PER_US)
#define FIRST_PATIENCE (10 * NS_PER_MS)

void roce_path_init(struct roce_path *path)
{
    *path = (struct roce_path){0};
    roce_window_init(&path->window);
    list_init(&path->waiting);
}

/*
 * Half the window at most, so that one burst travels while the last is acknowledged. A sliver is
 * not offered, since a burst costs the same system calls whatever its size.
 */
static unsigned room(const struct roce_path *path)
{
    uint32_t size = path->window.size;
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
        roce_schedule(first_waiting(path));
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

void roce_path_release(struct roce_qp *qp, uint64_t packets, bool arrived)
{
    struct roce_path *path = qp->path;
    uint32_t share = MIN(qp->requester.share, packets);

    if (!path)
        return;
    /* A window that is not being filled has not been shown to be too small. */
    if (arrived && (!list_is_empty(&path->waiting) || path->in_flight * 2 >= path->window.size))
        roce_window_grow(&path->window, qp->requester.share - share);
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
    if (qp->path)
        roce_window_shrink(&qp->path->window, qp->ops->now(qp), qp->path->round_trip);
}

uint64_t roce_path_patience(const struct roce_path *path)
{
    if (!path->round_trip)
        return FIRST_PATIENCE;
    return MAX(path->round_trip + MAX(4 * path->variation, path->round_trip), LEAST_PATIENCE);
}
