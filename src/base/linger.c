/* Spins while that pays, and tries ever more rarely while it does not. */
#include "base/linger.h"

#include "base/macros.h"

enum {
    PENALTY_MAX = 1024,
};

void linger_paid(struct linger_score *score)
{
    score->penalty -= (score->penalty + 7) / 8;
}

bool linger_continues(struct lingering *linger, uint64_t now_ns)
{
    struct linger_score *source = linger->source, *spinning = linger->spinning;

    if (source) {
        if (spinning)
            linger_paid(spinning);
        linger->source = NULL;
        linger->spinning = source->skips ? NULL : source;
        linger->until_ns = now_ns + (source->span_ns ? source->span_ns : LINGER_NS);
        source->skips -= source->skips != 0;
    } else if (spinning && now_ns >= linger->until_ns) {
        spinning->skips = spinning->penalty;
        spinning->penalty = MIN(2 * spinning->penalty + 4, PENALTY_MAX);
        linger->spinning = NULL;
    }
    return linger->spinning;
}
