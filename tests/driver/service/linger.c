/* A spin that yields its core, as each end of a call to the daemon does. */
#include "base/linger.h"

#include "base/clock.h"
#include "support/test.h"

static bool starts(struct lingering *linger, struct linger_score *score, uint64_t now_ns)
{
    linger->source = score;
    return linger_continues(linger, now_ns);
}

TEST(a_yield_that_lost_milliseconds_is_not_tried_again_soon)
{
    struct linger_score score = {.span_ns = LINGER_CALL_NS};
    struct lingering linger = {0};
    uint64_t began = clock_now_ns() - 4 * NS_PER_MS;
    unsigned left_out = 0;

    ck_assert(starts(&linger, &score, began));
    ck_assert(!linger_continues(&linger, began)); /* it reads the clock again after the yield */
    while (!starts(&linger, &score, began))
        left_out++;
    ck_assert_uint_ge(left_out, 100);
    ck_assert_uint_le(left_out, 1024);
}
