/*
 * DCQCN's reaction point, after Zhu et al., "Congestion Control for Large-Scale RDMA Deployments".
 * Its timers are for cards in one building. Here a period is longer, and they are worked
 * out when there is something to send.
 */
#include "engine/transport/rate.h"

#include "base/clock.h"
#include "base/macros.h"

#define LEAST_PERIOD (500 * NS_PER_US)
#define MEASURE_NS NS_PER_MS
#define BURST_NS (250 * NS_PER_US) /* a thread cannot sleep for much less */

enum {
    ALPHA_ONE = 1 << 16,
    ALPHA_GAIN = 16,    /* 1/g */
    RECOVERY_STEPS = 5, /* F */
    STEP_BYTES = 512,   /* more in each period, for every sender alike */
    QUIET_TO_LIFT = 64,
    QUIET_TO_FORGET = 1024,
    LEAST_RATE = 125000,
    LEAST_FIRST_RATE = 12500000,
    LEAST_BURST = 8192,
};

/* The same for all who share a queue, however long it is when each looks. */
static uint64_t period_of(uint64_t least_round_trip)
{
    return MAX(2 * least_round_trip, LEAST_PERIOD);
}

/* Half way to the target, which rises by equal steps and then by ever larger ones. */
static void recover(struct roce_rate *rate, uint64_t now, uint64_t period)
{
    while (rate->current && now - rate->period_at >= period) {
        rate->period_at += period;
        rate->alpha -= rate->alpha / ALPHA_GAIN;
        rate->quiet++;
        rate->target +=
            MAX((int)rate->quiet - RECOVERY_STEPS, 1) * (STEP_BYTES * NS_PER_S / period);
        rate->current = (rate->current + rate->target) / 2;
        if ((rate->current > rate->ceiling && rate->quiet > QUIET_TO_LIFT) ||
            rate->quiet == QUIET_TO_FORGET)
            rate->current = 0;
    }
}

static uint64_t rate_since_measured(const struct roce_rate *rate, uint64_t now)
{
    return (rate->sent - rate->measured_sent) * NS_PER_MS / MAX(now - rate->measured_at, BURST_NS) *
           (NS_PER_S / NS_PER_MS);
}

void roce_rate_cut(struct roce_rate *rate, uint64_t now, uint64_t least_round_trip,
                   uint64_t round_trip)
{
    uint64_t period = period_of(least_round_trip);

    recover(rate, now, period);
    if (!rate->current) {
        /* A card starts from its line rate. We have only the rate at which we were sending. */
        rate->current = MAX(MAX(rate->measured, rate_since_measured(rate, now)), LEAST_FIRST_RATE);
        rate->ceiling = 2 * rate->current;
        rate->alpha = ALPHA_ONE;
        rate->allowed = rate->sent;
        rate->allowed_at = now;
    } else if (now - rate->cut_at < MAX(period, round_trip)) {
        return; /* it tells of packets that went before the last cut */
    }
    rate->target = rate->current;
    rate->current =
        MAX(rate->current - rate->current * rate->alpha / (2ULL * ALPHA_ONE), LEAST_RATE);
    rate->alpha += (ALPHA_ONE - rate->alpha) / ALPHA_GAIN;
    rate->quiet = 0;
    rate->period_at = rate->cut_at = now;
}

uint64_t roce_rate_allowance(struct roce_rate *rate, uint64_t now, uint64_t least_round_trip,
                             uint64_t *resume_at)
{
    if (now - rate->measured_at >= MEASURE_NS) {
        rate->measured = rate_since_measured(rate, now);
        rate->measured_sent = rate->sent;
        rate->measured_at = now;
    }
    recover(rate, now, period_of(least_round_trip));
    if (likely(!rate->current))
        return UINT64_MAX;
    uint64_t burst = MAX(rate->current * BURST_NS / NS_PER_S, LEAST_BURST);
    uint64_t earned = rate->current / 1000 * MIN(now - rate->allowed_at, NS_PER_S) / NS_PER_MS;

    /* Twice a burst, so that waking late costs nothing. */
    rate->allowed = MIN(rate->allowed + earned, rate->sent + 2 * burst);
    rate->allowed_at = earned ? now : rate->allowed_at;
    if (rate->allowed >= rate->sent + burst / 2)
        return rate->allowed - rate->sent;
    *resume_at = now + (rate->sent + burst - rate->allowed) * NS_PER_S / rate->current;
    return 0;
}
