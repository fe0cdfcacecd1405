/* Address space grows with use. */
#include <stdio.h>
#include <sys/resource.h>

#include "victim.h"

TEST_FIXTURE(NULL, destroy_all);

static void limit_address_space(rlim_t bytes)
{
    struct rlimit limit;

    assert_done(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_done(setrlimit(RLIMIT_AS, &limit));
}

TEST(two_contexts_and_a_hundred_connections_fit_in_48_mib)
{
    limit_address_space(own_bytes("VmSize:") + (48 << 20));
    open_ends();
    for (int i = 0; i < 100; i++) {
        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        assert_connection_works();
    }
}

TEST(a_queue_that_finds_no_address_space_is_refused_and_harms_nothing)
{
    connect_rc();
    assert_unharmed();
    limit_address_space(own_bytes("VmSize:") + (1 << 20));
    assert_refused(ibv_create_cq(here.context, 60000, NULL, NULL, 0), ENOMEM);
    assert_refused(ibv_open_device(here.context->device), ENOMEM);
    assert_unharmed();
    limit_address_space(RLIM_INFINITY);
    make_cq(here.context, 60000, NULL);
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    int count = 0;

    for (int next; maps && (next = fgetc(maps)) != EOF;)
        count += next == '\n';
    ck_assert(maps && !fclose(maps));
    return count;
}

TEST(queue_pairs_share_mappings)
{
    connect_rc();
    int before = count_mappings();

    for (int i = 0; i < 1000; i++)
        here.qp = add_qp(&here, IBV_QPT_RC);
    ck_assert_int_lt(count_mappings() - before, 100);
    there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
}
