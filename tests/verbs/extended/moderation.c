/* A moderated CQ puts its event off. A busy machine can only make an event later, which is allowed.
 */
#include "fixture/expect.h"

#define LONGEST_US UINT16_MAX

TEST_FIXTURE(connect_rc, destroy_all);

static void moderate(uint16_t count, uint16_t period_us)
{
    assert_done(ibv_modify_cq(
        here.send_cq, &(struct ibv_modify_cq_attr){IBV_CQ_ATTR_MODERATE, {count, period_us}}));
}

static uint64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

/* From before the first of so many writes until their event. */
static uint64_t wait_us(int writes)
{
    assert_done(ibv_req_notify_cq(here.send_cq, 0));
    uint64_t start = now_us();

    for (int id = 0; id < writes; id++)
        post(work(IBV_WR_RDMA_WRITE, id, 8));
    expect_notice(here.send_cq);
    uint64_t end = now_us();

    for (int id = 0; id < writes; id++)
        expect_sent(id);
    return end - start;
}

TEST(too_few_completions_raise_their_event_after_the_period)
{
    moderate(4, 20000);
    ck_assert_uint_ge(wait_us(3), 20000);
    moderate(0, 20000);
    ck_assert_uint_ge(wait_us(8), 20000);
}

TEST(enough_completions_or_a_period_of_zero_end_the_wait)
{
    moderate(4, LONGEST_US);
    wait_for(wait_us(4) < LONGEST_US);
    moderate(4, 0);
    wait_for(wait_us(1) < LONGEST_US);
}

TEST(moderation_holds_back_no_completion_and_loses_no_event)
{
    moderate(4, LONGEST_US);
    assert_done(ibv_req_notify_cq(here.send_cq, 0));
    succeed(work(IBV_WR_RDMA_WRITE, 1, 8));
    expect_notice(here.send_cq);
    ck_assert_int_eq(ibv_modify_cq(here.send_cq, &(struct ibv_modify_cq_attr){.attr_mask = 2}),
                     EINVAL);
}
