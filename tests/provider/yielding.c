/* A poll that gives its core away. */
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/expect.h"

static const bool modes[] = {false, true};
static void (*while_away)(void);

/* Takes the place of the C library's, so that the device can act during a yield. */
int sched_yield(void)
{
    if (while_away)
        while_away();
    return (int)syscall(SYS_sched_yield);
}

static void complete_the_receive(void)
{
    struct ext_cqe cqe = rig_receive_entry(rig.qp, 0);

    while_away = NULL;
    if (cq_of(rig.cq)->trailer)
        rig_write_cqe(&cqe);
    else
        rig_write_native(rig.qp->qp_num, MANA_CQE_SEND, 1, 0, 0, 0);
}

TEST_EACH(a_poll_that_yields_returns_what_completed_meanwhile, modes)
{
    struct ibv_wc wc;
    int count = 0;

    rig_open(modes[_i], false);
    struct ext_doorbell_slots *slots = context_of(rig.context)->doorbells.mapping;

    slots->crowded_cpu = EXT_EVERY_CPU;
    ck_assert_int_eq(rig_receive(rig.qp, 7, 1), 0);
    while_away = complete_the_receive;
    for (int polls = 0; while_away && polls < 32; polls++)
        count = ibv_poll_cq(rig.cq, 1, &wc);
    ck_assert_int_eq(count, 1);
    ck_assert_uint_eq(wc.wr_id, 7);
    rig_close();
}
