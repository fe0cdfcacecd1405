/* Spins while that pays, and tries ever more rarely while it does not. */
#include "base/linger.h"

#include <sched.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    PENALTY_MAX = 1024,
    WAKE_UP_NS = 30000, /* the most that one spin can save */
};

void linger_paid(struct lingering *linger)
{
    if (linger->spinning)
        linger->spinning->penalty -= (linger->spinning->penalty + 7) / 8;
}

bool linger_continues(struct lingering *linger, uint64_t now_ns)
{
    struct linger_score *source = linger->source, *spinning = linger->spinning;

    if (!source && spinning && spinning->span_ns) {
        sched_yield();
        now_ns = clock_now_ns();
    }
    if (source) {
        linger_paid(linger);
        linger->source = NULL;
        linger->spinning = source->skips ? NULL : source;
        linger->until_ns = now_ns + (source->span_ns ? source->span_ns : LINGER_NS);
        source->skips -= source->skips != 0;
    } else if (spinning && now_ns >= linger->until_ns) {
        /* A yield to a busy thread loses a whole time slice, which many spins must make up for. */
        uint64_t lost = spinning->span_ns ? (now_ns - linger->until_ns) / WAKE_UP_NS : 0;

        spinning->skips = (uint32_t)MIN(spinning->penalty + lost, PENALTY_MAX);
        spinning->penalty = MIN(2 * spinning->penalty + 4, PENALTY_MAX);
        linger->spinning = NULL;
    }
    return linger->spinning;
}
