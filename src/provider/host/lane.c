/* Makes the system calls that a lane's engines have asked for: wake-ups and interrupts. */
#include "host/lane.h"

#include <sched.h>

#include "base/futex.h"
#include "host/notices.h"
#include "host/readiness.h"

void host_ring_bell(struct host *host, uint32_t engine)
{
    _Atomic uint32_t *bell = &host->bells->of_page[engine_id_page(engine)].rings;

    atomic_fetch_add(bell, 1);
    futex_wake(bell);
}

static void wake(struct host *host, struct lane_wake asked)
{
    if (asked.same_user)
        host_ring_bell(host, asked.peer);
    else
        notices_send(host, &(struct notice){NOTICE_WAKE, asked.engine, .peer = asked.peer});
}

static void signal_eq(struct hosted_eq *eq)
{
    readiness_set(eq->interrupt);
    eq->signalled++;
}

void lane_release_and_signal(struct lane *lane)
{
    const struct deferred deferred = lane->deferred;

    lane->deferred.wake_count = lane->deferred.raise_count = 0;
    lane_unlock(lane);
    for (unsigned i = 0; i < deferred.wake_count; i++)
        wake(lane->host, deferred.wakes[i]);
    for (unsigned i = 0; i < deferred.raise_count; i++)
        signal_eq(deferred.raises[i]);
}

void lane_notify(struct engine_host *shared, const struct notice *notice)
{
    struct lane *lane = shared->engines[engine_id_index(notice->engine)]->owner;
    struct lane_wake asked = {notice->engine, notice->peer, notice->same_user};

    if (notice->kind != NOTICE_WAKE)
        notices_send(lane->host, notice);
    else if (lane->deferred.wake_count < LANE_DEFERRED)
        lane->deferred.wakes[lane->deferred.wake_count++] = asked;
    else
        wake(lane->host, asked);
}

static void raise_eq(struct eq_ring *ring, struct engine *from)
{
    struct hosted_eq *eq = container_of(ring, struct hosted_eq, ring);
    struct lane *lane = from ? from->owner : NULL;

    eq->raised++;
    if (lane && lane->deferred.raise_count < LANE_DEFERRED)
        lane->deferred.raises[lane->deferred.raise_count++] = eq;
    else
        signal_eq(eq);
}

void hosted_eq_init(struct hosted_eq *eq, void *ring, uint32_t size, const struct held *interrupt)
{
    eq_ring_init(&eq->ring, (struct memory){.base = ring}, size, raise_eq);
    eq->interrupt = interrupt;
}

void hosted_eq_close(struct hosted_eq *eq)
{
    while (eq->signalled != eq->raised)
        sched_yield();
}
