/*
 * Decides whether a loop that has run out of work spins for more, or sleeps at once.
 *
 * Spinning saves a wake-up if whoever acts next has a core of its own, and only delays it if it
 * needs ours. That depends on who gave the last work, so each source of work keeps a score.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LINGER_NS = 20000,
    LINGER_CALL_NS = 200000, /* for an answer that has to pass through other processes */
};

/* All zeros is a source for which spinning has not yet failed. */
struct linger_score {
    uint32_t penalty; /* how many spins the next failure costs */
    uint32_t skips;   /* spins still to be left out */
    uint32_t span_ns; /* 0 spins for LINGER_NS; else for this long, yielding the core */
};

struct lingering {
    struct linger_score *source;   /* of work since the loop last ran out, or NULL */
    struct linger_score *spinning; /* on whose account it spins now, or NULL */
    uint64_t until_ns;
};

/* Whether to go on without sleeping. Call it each time that there is nothing to do. */
bool linger_continues(struct lingering *linger, uint64_t now_ns);

/* Records that any spinning has been followed by work. Naming a `source` does this too. */
void linger_paid(struct lingering *linger);
