/* The adapter's loop: the order of timers and tasks, and when it sleeps. */
#include "loop/loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "support/test.h"

static struct loop the_loop, *const loop = &the_loop;
static int runs;

static void start(void)
{
    runs = 0;
    ck_assert_int_eq(loop_open(loop), 0);
}

static void stop(void)
{
    loop_close(loop);
}

TEST_FIXTURE(start, stop);

static void count_expiry(struct agenda_timer *timer)
{
    ck_assert_uint_ge(clock_now_ns(), timer->deadline);
    runs++;
}

TEST(a_timer_that_is_put_off_ends_the_sleep_at_its_new_deadline)
{
    struct agenda_timer timer = {.expired = count_expiry};
    struct agenda_timer cancelled = {.expired = count_expiry};
    int turns = 0;

    agenda_set_timer(&loop->agenda, &cancelled, clock_now_ns());
    agenda_cancel_timer(&loop->agenda, &cancelled);
    agenda_set_timer(&loop->agenda, &timer, clock_now_ns());
    agenda_set_timer(&loop->agenda, &timer, clock_now_ns() + 20 * NS_PER_MS);
    for (; !runs; turns++)
        ck_assert_int_eq(loop_turn(loop, UINT64_MAX), 0);
    ck_assert_int_eq(runs, 1);
    ck_assert_int_le(turns, 2);
}

static void run_again(struct agenda_task *task)
{
    runs++;
    agenda_schedule(&loop->agenda, task);
}

static struct loop_watch watches[2];
static int readies;

static void unwatch_both(struct loop_watch *watch UNUSED, uint32_t events UNUSED)
{
    readies++;
    loop_unwatch(loop, &watches[0]);
    loop_unwatch(loop, &watches[1]);
}

TEST(endless_work_runs_once_a_turn_and_starves_no_descriptor)
{
    struct agenda_task task;
    int turns = 0;

    agenda_task_init(&task, run_again);
    agenda_schedule(&loop->agenda, &task);
    agenda_schedule(&loop->agenda, &task);
    watches[0] = (struct loop_watch){eventfd(1, 0), unwatch_both};
    watches[1] = (struct loop_watch){eventfd(1, 0), unwatch_both};
    ck_assert_int_eq(loop_watch(loop, &watches[0], EPOLLIN), 0);
    ck_assert_int_eq(loop_watch(loop, &watches[1], EPOLLIN), 0);
    for (; !readies; turns++)
        ck_assert_int_eq(loop_turn(loop, UINT64_MAX), 0);
    ck_assert_int_eq(runs, turns);
    ck_assert_msg(readies == 1, "a watch ran after another handler had removed it");
    close(watches[0].fd);
    close(watches[1].fd);
}
