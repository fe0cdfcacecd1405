/* What only a program that starts as root can do. */
#include <sys/mman.h>

#include "victim.h"

TEST_FIXTURE(NULL, destroy_all);

TEST_WITH(a_server_may_leave_root_before_or_after_it_opens_the_device, 2, TEST_DEFAULT_SECONDS)
{
    if (!_i)
        leave_root();
    connect_rc();
    if (_i)
        leave_root();
    assert_unharmed();
    connect_rc();
    assert_unharmed();
}

TEST_WITH(locking_all_memory_before_or_after_opening_fills_in_little, 2, TEST_DEFAULT_SECONDS)
{
    if (_i)
        connect_rc();
    if (mlockall(MCL_CURRENT | MCL_FUTURE) < 0)
        test_skip("this process may not lock all of its memory");
    if (!_i)
        connect_rc();
    assert_unharmed();
    ck_assert_uint_lt(own_bytes("RssShmem:"), 12 << 20);
    ck_assert_uint_lt(own_bytes("RssAnon:"), 12 << 20);
}
