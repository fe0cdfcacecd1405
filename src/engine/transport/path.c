/* Shares one peer's send window fairly, and estimates the round trip as TCP does. */
#include "base/clock.h"
#include "engine/transport/turn.h"

#define LEAST_LOSS_DELAY (500 * NS_PER_US)
#define LOSSY_LOSS_DELAY                                                                           \
    (50 * NS_PER_US) /* after a recent loss, silence is more likely another                        \
                      */
#define FIRST_LOSS_DELAY (10 * NS_PER_MS)

#define SHORT_ROUND_TRIP (200 * NS_PER_US)
#define DEAF_NS (10 * NS_PER_S)

enum {
    KEEP_TENTHS = 7, /* what a loss leaves of the window */
    RESTART_PACKETS = 16,
    LOSSY_ROUNDS = 32,
    NOISY_BURST = 8,
    NOISY_WINDOW = 32,        /* rare losses on a short path leave this much */
    GROWTH_UNIT = 1024,       /* parts of a packet */
    QUEUED_BYTES = 512 << 10, /* of ours in a queue: more would only delay others, and be lost */
    LOSSES_TO_DOUBT = 4,      /* with no notification before them */
};

void roce_path_init(struct roce_path *path)
{
    *path = (struct roce_path){.window = ROCE_WINDOW_INITIAL, .threshold = ROCE_WINDOW_MAX};
    list_init(&path->waiting);
}

/* A short path that loses packets with no queue to blame. Short bursts waste less on it. */
static bool is_noisy(const struct roce_path *path)
{
    return path->is_lossy && path->round_trip < SHORT_ROUND_TRIP &&
           path->window <= 2 * NOISY_WINDOW;
}

/*
 * Half the window at most, so that one burst travels while the last is acknowledged. A sliver is
 * not offered, since a burst costs the same system calls whatever its size.
 */
static unsigned room(const struct roce_path *path)
{
    uint32_t size = path->window;
    uint32_t burst = MIN((size + 1) / 2, is_noisy(path) ? NOISY_BURST : ROCE_TURN_PACKETS);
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

unsigned roce_path_budget(struct roce_qp *qp)
{
    struct roce_path *path = qp->path;

    if (!path)
        return roce_turn_budget(qp);
    uint64_t bytes = roce_rate_allowance(&path->rate, roce_owner_now(qp), path->least_round_trip,
                                         &qp->paced_until);

    if (!bytes)
        roce_wake_by(qp, qp->paced_until);
    return bytes ? MIN(MAX(bytes / qp->mtu, 1), ROCE_TURN_PACKETS) : 0;
}

unsigned roce_path_admit(struct roce_qp *qp)
{
    struct roce_path *path = qp->path;

    if (!path)
        return roce_turn_budget(qp);
    if (list_is_empty(&qp->requester.waiting_link))
        list_append(&path->waiting, &qp->requester.waiting_link);
    unsigned packets = first_waiting(path) == qp ? room(path) : 0;
    unsigned budget = packets ? roce_path_budget(qp) : 0;

    return MIN(packets, budget);
}

bool roce_path_wants_ack(const struct roce_qp *qp, uint64_t end)
{
    const struct roce_requester *rq = &qp->requester;
    const struct roce_path *path = qp->path;

    /* Short bursts share an ACK, as long as another of them is sure to follow. */
    return !is_noisy(path) || path->rate.current || path->in_flight != rq->share ||
           rq->pace != ROCE_FLOWING || end - rq->unacked + NOISY_BURST > path->window ||
           end - MAX(rq->asked, rq->unacked) >= path->window / 2;
}

void roce_path_leave(struct roce_qp *qp, uint32_t packets)
{
    if (!qp->path)
        return;
    list_remove(&qp->requester.waiting_link);
    set_share(qp, packets);
}

/* Whether the round trip shows that much of the window only stands in a queue. */
static bool is_queued(const struct roce_path *path, uint32_t mtu)
{
    uint64_t waited = path->round_trip - MIN(path->round_trip, path->least_round_trip);

    return 2 * waited > path->least_round_trip &&
           (uint64_t)path->window * mtu * waited > QUEUED_BYTES * path->round_trip;
}

/*
 * A loss costs a whole window, since the peer drops all that follows it. So growth is slow for the
 * first rounds after one, and then ever faster, as a long path needs.
 */
static void grow_window(struct roce_path *path, uint32_t arrived)
{
    if (path->window < path->threshold) {
        path->window = MIN(path->window + arrived, path->threshold);
        return;
    }
    path->acknowledged += arrived;
    if (path->acknowledged < path->window)
        return;
    path->acknowledged = 0;
    path->is_lossy &= ++path->rounds < LOSSY_ROUNDS;
    /* A window four times as large gains twice as much, so shares even out. */
    uint32_t root = 1U << (32 - __builtin_clz(path->window)) / 2;

    path->earned += MAX(root + path->window / root, 12) * GROWTH_UNIT / 12 +
                    MIN((uint64_t)path->rounds * path->rounds, path->window * GROWTH_UNIT / 4);
    path->window = path->threshold =
        MIN(path->window + path->earned / GROWTH_UNIT, ROCE_WINDOW_MAX);
    path->earned %= GROWTH_UNIT;
}

void roce_path_release(struct roce_qp *qp, uint64_t packets, bool arrived)
{
    struct roce_path *path = qp->path;
    uint32_t share = MIN(qp->requester.share, packets);

    if (!path)
        return;
    path->since_loss += arrived ? qp->requester.share - share : 0;
    path->is_lossy &= path->since_loss < LOSSY_ROUNDS * (uint64_t)path->window;
    /* A window that is not being filled has not been shown to be too small. */
    if (arrived && path->in_flight * 2 >= path->window && !is_queued(path, qp->mtu))
        grow_window(path, qp->requester.share - share);
    set_share(qp, share);
}

void roce_path_measure(struct roce_path *path, uint64_t round_trip)
{
    path->backoff = 0;
    /* It creeps up, in case the route has become longer. */
    path->least_round_trip =
        MIN(path->least_round_trip + path->least_round_trip / 4096 + 1, round_trip);
    if (!path->round_trip) {
        path->round_trip = path->least_round_trip = round_trip;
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
    uint32_t before = path->threshold == ROCE_WINDOW_MAX ? path->window : path->threshold;
    bool is_rare = path->round_trip < SHORT_ROUND_TRIP && path->since_loss >= NOISY_WINDOW / 2;

    path->threshold =
        MAX(before * KEEP_TENTHS / 10, is_rare ? MIN(before + 1, NOISY_WINDOW) : ROCE_WINDOW_MIN);
    /* What was sent after the lost packet is still in the queue that dropped it. */
    path->window =
        MAX(path->threshold / 2, MIN(path->threshold, is_rare ? NOISY_WINDOW : RESTART_PACKETS));
    path->since_loss = 0;
    path->acknowledged = path->rounds = path->earned = 0;
    path->is_lossy = true;
    if (!path->notifies && ++path->losses % LOSSES_TO_DOUBT == 0)
        path->deaf_until = roce_owner_now(qp) + DEAF_NS;
}

uint64_t roce_path_loss_delay(const struct roce_path *path)
{
    if (!path->round_trip)
        return FIRST_LOSS_DELAY;
    return MAX(path->round_trip + MAX(4 * path->variation, path->round_trip),
               path->is_lossy ? LOSSY_LOSS_DELAY : LEAST_LOSS_DELAY);
}

uint8_t roce_path_ecn(struct roce_qp *qp)
{
    const struct roce_path *path = qp->path;

    return path && (path->notifies || roce_owner_now(qp) >= path->deaf_until) ? ROCE_ECN_CAPABLE
                                                                              : ROCE_ECN_NONE;
}
