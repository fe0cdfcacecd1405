/*
 * Deals with cores that are shared. Programs that poll on the same one are told to yield it to each
 * other, or each would spin out its time slice waiting for an answer that the other cannot give.
 */
#pragma once

#include "extension/doorbell_slots.h"
#include "loop/linger.h"

struct crowding {
    struct ext_doorbell_slots *last_ringer[256]; /* by CPU */
    uint64_t moved_ns;
};

/* A program has rung. `turns_alone` is its own count, which starts at 0. */
void crowding_note(struct crowding *crowding, struct ext_doorbell_slots *slots,
                   uint32_t *turns_alone);

/*
 * Has a program yield wherever it polls, from now on. It cannot see that a packet has woken the
 * adapter, or its peer's adapter on the same host, and a yield costs little beside a packet.
 */
void crowding_expect_packets(struct ext_doorbell_slots *slots);

/*
 * Moves the adapter to another core if it runs on this program's, and spinning after the program's
 * work keeps failing. It then preempts the program for each request, and so never gets a batch. The
 * kernel does not mend that even when a core is idle, as it seldom sees both ready to run.
 */
void crowding_avoid(struct crowding *crowding, struct ext_doorbell_slots *slots,
                    const struct linger_score *score);

/* Call it before the slots are unmapped. */
void crowding_forget(struct crowding *crowding, const struct ext_doorbell_slots *slots);
