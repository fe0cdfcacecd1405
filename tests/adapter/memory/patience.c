/* The allowance for waiting on a user's pages. */
#include "memory/patience.h"

#include "support/test.h"

TEST(a_user_who_made_others_wait_gets_less_until_time_has_passed)
{
    uint64_t now = NS_PER_S;

    patience_spend(1000, 100 * NS_PER_MS, now);
    ck_assert_uint_eq(patience_left(1000, now), 150 * NS_PER_MS);
    patience_spend(1000, NS_PER_S, now);
    for (uid_t other = 0; other < 1000; other++)
        ck_assert_uint_eq(patience_left(other, now), PATIENCE_MOST_NS);
    ck_assert_uint_eq(patience_left(1000, now), PATIENCE_LEAST_NS);
    ck_assert_uint_eq(patience_left(1000, now + 10 * NS_PER_S), 100 * NS_PER_MS);
    ck_assert_uint_eq(patience_left(1000, now + 25 * NS_PER_S), PATIENCE_MOST_NS);
}
