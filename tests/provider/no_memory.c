/* Fails each of Jansson's allocations in a call to the daemon. */
#include <stdlib.h>

#include "provider/expect.h"

static _Thread_local long allocations_left = -1; /* the stand-in's thread never fails */

static void *allocate(size_t size)
{
    if (allocations_left < 0 || allocations_left-- != 0)
        return malloc(size);
    errno = ENOMEM;
    return NULL;
}

TEST_FIXTURE(NULL, rig_close);

TEST(a_call_without_memory_is_done_whole_or_not_at_all)
{
    long number = 0, refusals = 0;

    json_set_alloc_funcs(allocate, free);
    rig_open(true);
    for (bool failed = true; failed; number++) {
        size_t calls = stand_in_call_count();

        allocations_left = number;
        struct ibv_cq *cq = cq_create(rig.context, 8, NULL, NULL, 0);
        int error = cq ? 0 : errno;

        failed = allocations_left < 0;
        allocations_left = -1;
        refusals += !cq;
        ck_assert_uint_eq(stand_in_call_count() - calls, cq != NULL);
        if (cq)
            ck_assert_int_eq(cq_destroy(cq), 0);
        else
            ck_assert_int_eq(error, ENOMEM);
    }
    ck_assert_int_gt(refusals, 10);
}
