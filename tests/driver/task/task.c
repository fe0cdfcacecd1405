/* Coroutines: order, locks and deadlines. */
#include "scripted/daemon.h"
#include "support/test.h"

#include <string.h>

TEST_FIXTURE(daemon_open, daemon_close);

static struct task_lock lock;
static char trace[16];

static void note(char letter)
{
    trace[strlen(trace)] = letter;
}

static void hold_for_a_while(void *letter)
{
    task_lock(&lock);
    note(*(char *)letter);
    task_sleep(1);
    note(*(char *)letter);
    task_unlock(&lock);
}

TEST(tasks_get_a_lock_one_at_a_time_in_the_order_they_asked)
{
    static char letters[] = "abc";

    for (char *letter = letters; *letter; letter++)
        ck_assert_int_eq(task_start(hold_for_a_while, letter), 0);
    ck_assert_str_eq(trace, "");
    run_until(!task_count());
    ck_assert_str_eq(trace, "aabbcc");
}

static void note_result(void *event)
{
    note((char)task_wait(event));
}

TEST(an_event_gives_its_first_result_to_every_task_that_waits_early_or_late)
{
    struct task_event event = {0};

    ck_assert_int_eq(task_start(note_result, &event), 0);
    ck_assert_int_eq(task_start(note_result, &event), 0);
    run_until(event.waiting);
    task_signal(&event, 'x');
    task_signal(&event, 'y');
    daemon_run(note_result, &event);
    ck_assert_str_eq(trace, "xxx");
}

static void wait_in_vain(UNUSED void *unused)
{
    struct task_event never = {0};
    uint64_t start = clock_now_ns();

    ck_assert_int_eq(task_wait_for(&never, 20), -ETIMEDOUT);
    ck_assert_uint_ge(clock_now_ns() - start, 10 * NS_PER_MS);
}

TEST(a_wait_ends_at_its_deadline)
{
    daemon_run(wait_in_vain, NULL);
}
