/* Runs random schedules in the simulator. Each has its own seed, which a failure prints. */
#include <stdlib.h>

#include "simulator/world.h"

enum {
    USUAL_SCHEDULES = 5000,
    LONGEST_RUN_SECONDS = 24 * 3600, /* the simulator bounds each schedule itself */
};

TEST_WITH(work_completes_once_in_order_and_intact_whatever_the_network_does, 1, LONGEST_RUN_SECONDS)
{
    const char *wanted = getenv("RNIC_TEST_SCHEDULES");
    uint64_t count = wanted ? strtoull(wanted, NULL, 0) : USUAL_SCHEDULES;
    uint64_t with_segments = 0, with_refusals = 0, with_changes = 0;

    ck_assert_uint_gt(count, 0);
    for (uint64_t i = 0; i < count; i++) {
        schedule_run(test_seed() + i);
        with_segments += world.long_segments > 0;
        with_refusals += world.refusals > 0;
        with_changes += world.link_changes > 0;
    }
    if (count >= USUAL_SCHEDULES)
        ck_assert_uint_gt(MIN(with_segments, MIN(with_refusals, with_changes)), count / 10);
}
