/*
 * Tells programs that poll on the same core to yield it to each other. Each would otherwise spin
 * out its time slice, milliseconds, waiting for an answer that the other cannot give.
 */
#pragma once

#include "extension/doorbell_slots.h"

struct crowding {
    struct ext_doorbell_slots *last_ringer[256]; /* by CPU */
};

/* A program has rung. `turns_alone` is its own count, which starts at 0. */
void crowding_note(struct crowding *crowding, struct ext_doorbell_slots *slots,
                   uint32_t *turns_alone);

/* Call it before the slots are unmapped. */
void crowding_forget(struct crowding *crowding, const struct ext_doorbell_slots *slots);
