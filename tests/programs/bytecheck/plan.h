/* Draws a round's transfers from the seed, so that both sides know them without a word. */
#ifndef BYTECHECK_PLAN_H
#define BYTECHECK_PLAN_H

#include "endpoint.h"

/* Where a transfer lies in one side's region. The gaps between segments must not change. */
struct placement {
    unsigned count;
    struct {
        uint64_t offset;
        uint32_t length;
    } segments[MAX_SEGMENTS];
    uint64_t start, end; /* of the segments and their gaps */
};

struct transfer {
    enum operation operation;
    unsigned requester; /* a side */
    unsigned qp;
    unsigned flags; /* enum ibv_send_flags */
    uint32_t length;
    uint32_t immediate;
    uint64_t data_seed;
    uint64_t operand;
    struct placement at[2]; /* by side */
};

/* Fills in 2 * depth transfers. Each has a part of the region to itself on both sides. */
void plan_round(const struct endpoint *endpoint, uint64_t round, struct transfer *transfers);

bool is_send(enum operation operation);
bool is_atomic(enum operation operation);

/* Whether data goes from the responder to the requester. */
bool is_fetch(enum operation operation);

/* Whether it uses up one of the responder's receives. */
bool needs_receive(enum operation operation);

#endif
