/* When the loop spins. */
#include "base/linger.h"

#include "support/test.h"

static struct lingering lingering;
static uint64_t now;

/* Work from `source` ends, and the next comes after `gap_ns`. Returns whether the loop spun. */
static bool spins_after(struct linger_score *source, uint64_t gap_ns)
{
    lingering.source = source;
    bool spins = linger_continues(&lingering, now);

    now += gap_ns;
    ck_assert(linger_continues(&lingering, now) == (spins && gap_ns < LINGER_NS));
    return spins;
}

TEST(each_source_is_judged_by_what_follows_its_own_work)
{
    struct linger_score answered = {0}, unanswered = {0};
    int wasted = 0;

    for (int i = 0; i < 5000; i++) {
        ck_assert(spins_after(&answered, LINGER_NS / 2));
        wasted += spins_after(&unanswered, LINGER_NS);
    }
    ck_assert_int_le(wasted, 15);
}

TEST(spinning_starts_again_when_it_would_pay)
{
    struct linger_score source = {0};
    int missed = 0;

    for (int i = 0; i < 5000; i++)
        spins_after(&source, LINGER_NS);
    for (int i = 0; i < 5000; i++)
        missed += !spins_after(&source, 0);
    ck_assert_int_le(missed, 1024);
}

TEST(a_loop_that_had_no_work_does_not_spin)
{
    ck_assert(!linger_continues(&lingering, 0));
}
