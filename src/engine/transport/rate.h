/*
 * The rate at which one peer is sent payload, as DCQCN sets it from congestion notifications. There
 * is no limit until the first of those, and none again once the rate is well above what it was.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros has no limit. Rates are in bytes a second. */
struct roce_rate {
    uint64_t current; /* 0 for no limit */
    uint64_t target;  /* what it was before the last cut, and then a little more each period */
    uint64_t ceiling;
    uint32_t alpha; /* the share of recent periods that had a notification */
    uint32_t quiet; /* periods since one */
    uint64_t period_at, cut_at;

    uint64_t sent;    /* bytes ever: the sender adds to it */
    uint64_t allowed; /* what `sent` may reach */
    uint64_t allowed_at;
    uint64_t measured, measured_sent, measured_at;
};

/* A notification has come. Round trips are 0 if they are not known. */
void roce_rate_cut(struct roce_rate *rate, uint64_t now, uint64_t least_round_trip,
                   uint64_t round_trip);

/* How many bytes may go now. With 0, `resume_at` says when to ask again. */
uint64_t roce_rate_allowance(struct roce_rate *rate, uint64_t now, uint64_t least_round_trip,
                             uint64_t *resume_at);
