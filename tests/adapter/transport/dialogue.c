/* When an ACK waits for the program's answer, and what ends the wait. */
#include "script.h"

#define THINK (10 * NS_PER_US)

enum {
    TURNS_TO_LEARN = 4,
};

static struct end *asker, *answerer;

static struct job *plan_send(struct end *end)
{
    return world_plan(end, (struct roce_request){.operation = ROCE_SEND, .length = 8});
}

static void plan_turns(unsigned turns)
{
    while (turns--) {
        world_plan_answer(plan_send(asker), asker, THINK);
        world_plan_answer(plan_send(answerer), answerer, THINK);
    }
}

static void connect_pair(void)
{
    world_reset(1, 2);
    asker = world_connect(1, ROCE_RC, MTU, 0);
    answerer = asker->peer;
}

/* Runs until a last message, which gets no answer, has just arrived. */
static struct job *leave_an_ack_waiting(void)
{
    connect_pair();
    plan_turns(TURNS_TO_LEARN);
    struct job *last = world_plan_answer(plan_send(asker), asker, THINK);

    while (!last->placed)
        ck_assert(!world_run(NS_PER_MS / 40));
    ck_assert(answerer->qp.dialogue.holding);
    world.sent = 0;
    return last;
}

static void expect_no_retries(void)
{
    ck_assert_uint_eq(asker->events[ROCE_EVENT_RETRY] + answerer->events[ROCE_EVENT_RETRY], 0);
    ck_assert_uint_eq(asker->completed, asker->planned);
}

TEST(sides_that_take_turns_send_each_ack_with_the_answer)
{
    connect_pair();
    plan_turns(30);
    ck_assert(world_run(NS_PER_S));
    expect_no_retries();
    /* The first turns on each side teach it, and nothing answers the last message. */
    ck_assert_uint_eq(world.sent, 4 * 30);
    ck_assert_uint_eq(world.bursts, 2 * 30 + 2 * 3 + 1);
}

TEST(an_ack_that_waits_in_vain_goes_before_the_peer_would_probe)
{
    struct job *last = leave_an_ack_waiting();
    uint64_t arrived = world.now;

    ck_assert(world_run(NS_PER_S));
    expect_no_retries();
    ck_assert_uint_le(last->completed_at - arrived, 300 * NS_PER_US);
}

TEST(a_queue_pair_that_stops_sends_the_ack_that_it_held)
{
    leave_an_ack_waiting();
    roce_qp_stop(&answerer->qp);
    sent(0, ROCE_ACKNOWLEDGE, TURNS_TO_LEARN);
    ck_assert(world_run(NS_PER_S));
    expect_no_retries();
}

TEST(so_does_one_that_stops_between_the_end_of_the_wait_and_its_turn)
{
    leave_an_ack_waiting();
    roce_dialogue_interrupt(&answerer->qp);
    roce_qp_stop(&answerer->qp);
    sent(0, ROCE_ACKNOWLEDGE, TURNS_TO_LEARN);
}

TEST(a_second_message_ends_the_wait)
{
    struct job *first = leave_an_ack_waiting();
    uint64_t arrived = world.now;

    plan_send(asker);
    ck_assert(world_run(NS_PER_S));
    ck_assert_uint_le(first->completed_at - arrived, 50 * NS_PER_US);
}

TEST(the_send_completes_before_the_answer_that_carried_its_ack_is_delivered)
{
    struct job *question = leave_an_ack_waiting();
    struct job *answer = plan_send(answerer);

    world.network.packet_time = 0;
    ck_assert(world_run(NS_PER_S));
    sent(0, ROCE_SEND, TURNS_TO_LEARN);
    sent(1, ROCE_ACKNOWLEDGE, TURNS_TO_LEARN);
    ck_assert_uint_gt(answer->completions_before, question - asker->jobs);
}

TEST(a_program_that_often_answers_late_seldom_delays_an_ack)
{
    unsigned delayed = 0;

    connect_pair();
    plan_turns(60);
    for (unsigned i = 4; i < 60; i += 5)
        answerer->jobs[i].think = 5 * NS_PER_MS;
    ck_assert(world_run(NS_PER_S));
    for (const struct job *job = asker->jobs; job < asker->jobs + 60; job++)
        delayed += job->completed_at - job->post_at > 200 * NS_PER_US;
    ck_assert_uint_eq(delayed, 2);
}
