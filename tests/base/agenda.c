/* The order of an agenda's timers, tasks and waiters. */
#include "base/agenda.h"

#include "base/macros.h"
#include "support/test.h"

static struct agenda agenda;
static struct agenda_timer timers[64];
static struct agenda_task tasks[3];
static char order[8];
static unsigned runs;

static void note_task(struct agenda_task *task)
{
    order[runs++] = (char)('0' + (task - tasks));
}

static void start(void)
{
    agenda_init(&agenda);
    for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
        agenda_task_init(&tasks[i], note_task);
}

TEST_FIXTURE(start, NULL);

static const char *run_all(void)
{
    for (runs = 0; agenda_has_tasks(&agenda);)
        agenda_run_first(&agenda);
    order[runs] = '\0';
    return order;
}

TEST(the_deadline_is_always_that_of_the_earliest_timer)
{
    struct rng rng = {test_seed()};
    bool set[ARRAY_SIZE(timers)] = {0};
    int wrong = 0;

    for (int step = 0; step < 20000; step++) {
        size_t at = agenda.earliest && step % 3 == 0 ? (size_t)(agenda.earliest - timers)
                                                     : rng_below(&rng, ARRAY_SIZE(timers));
        uint64_t least = UINT64_MAX;

        set[at] = rng_below(&rng, 3) != 0;
        if (set[at])
            agenda_set_timer(&agenda, &timers[at], rng_below(&rng, 100));
        else
            agenda_cancel_timer(&agenda, &timers[at]);
        for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
            least = set[i] ? MIN(least, timers[i].deadline) : least;
        wrong += agenda_deadline(&agenda) != least;
    }
    ck_assert_int_eq(wrong, 0);
}

static void cancel_the_next(struct agenda_timer *timer)
{
    order[runs++] = (char)('0' + (timer - timers));
    agenda_cancel_timer(&agenda, timer + 1);
}

TEST(timers_that_are_due_expire_in_order_unless_a_handler_cancels_them)
{
    for (int i = 6; i >= 0; i--) {
        timers[i].expired = cancel_the_next;
        agenda_set_timer(&agenda, &timers[i], 10 + i);
    }
    agenda_expire(&agenda, 14);
    ck_assert_str_eq(order, "024");
    ck_assert_uint_eq(agenda_deadline(&agenda), 16);
}

static void set_again(struct agenda_timer *timer)
{
    runs++;
    agenda_set_timer(&agenda, timer, 0);
}

TEST(a_timer_that_is_always_due_does_not_keep_the_caller)
{
    timers->expired = set_again;
    agenda_set_timer(&agenda, timers, 0);
    agenda_expire(&agenda, 1);
    ck_assert_uint_gt(runs, 0);
    ck_assert_uint_eq(agenda_deadline(&agenda), 0);
}

TEST(a_task_keeps_its_first_place_in_line_until_it_is_cancelled)
{
    for (const char *digit = "20120"; *digit; digit++)
        agenda_schedule(&agenda, &tasks[*digit - '0']);
    agenda_cancel_task(&tasks[0]);
    ck_assert_str_eq(run_all(), "21");
}

TEST(waiters_are_woken_oldest_first_and_only_by_their_latest_wait)
{
    struct agenda_waiter waiters[ARRAY_SIZE(tasks)];
    struct list first, second;

    list_init(&first);
    list_init(&second);
    for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
        agenda_waiter_init(&waiters[i], &agenda, &tasks[i]);
        agenda_wait(&first, &waiters[i]);
    }
    agenda_wait(&second, &waiters[0]);
    agenda_wake(&first, 1);
    ck_assert_str_eq(run_all(), "1");
    agenda_wake(&first, SIZE_MAX);
    ck_assert_str_eq(run_all(), "2");
    agenda_wake(&second, SIZE_MAX);
    ck_assert_str_eq(run_all(), "0");
}
