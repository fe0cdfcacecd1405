/* fork, system and exec in a program with live queue pairs. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

static void assert_succeeds(pid_t child)
{
    int status;

    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

TEST(fork_needs_no_preparation)
{
    ck_assert_int_eq(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
    assert_done(ibv_fork_init());
}

TEST(after_a_fork_data_reaches_the_parent_and_the_child_keeps_its_copy)
{
    int gate[2];
    char token = 0;

    assert_done(pipe(gate));

    pid_t child = fork();

    if (!child)
        _exit(read(gate[0], &token, 1) != 1 || !is_zero(there.memory, MEMORY_SIZE));
    here.memory[0]++;
    succeed(work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE));
    assert_delivered(MEMORY_SIZE);
    ck_assert_int_eq(write(gate[1], &token, 1), 1);
    assert_succeeds(child);
    assert_connection_works();
}

TEST(a_child_that_exits_normally_leaves_its_parents_objects)
{
    pid_t child = fork();

    if (!child)
        exit(0);
    assert_succeeds(child);
    assert_connection_works();
    make_pd(here.context);
}

TEST(a_child_that_tidies_up_leaves_its_parents_objects)
{
    pid_t child = fork();

    if (!child) {
        ibv_destroy_qp(there.qp);
        ibv_dereg_mr(there.mr);
        ibv_close_device(there.context);
        _exit(0);
    }
    assert_succeeds(child);
    assert_connection_works();
    make_pd(there.context);
}

TEST(a_child_can_open_the_device_for_itself)
{
    pid_t child = check_fork();

    if (!child) {
        connect_rc();
        assert_connection_works();
        _exit(0);
    }
    assert_connection_works();
    assert_succeeds(child);
    assert_connection_works();
}

TEST(a_program_run_by_system_inherits_none_of_the_devices_descriptors)
{
    receive(1, 8);
    /* NOLINTNEXTLINE(cert-env33-c): this is the call under test. */
    ck_assert_int_eq(system("! ls -l /proc/self/fd/ | grep -E 'memfd:|eventfd|/mem$'"), 0);
    succeed(work(IBV_WR_SEND, 1, 8));
    expect_received(1);
}

static void ignore(int number)
{
    (void)number;
}

TEST(signals_do_not_disturb_control_calls)
{
    struct itimerval often = {{0, 200}, {0, 200}};

    /* Check's own reporting cannot bear an interruption, so nothing is asserted in the loop. */
    assert_done(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL));
    setitimer(ITIMER_REAL, &often, NULL);

    int failures = 0;

    for (int round = 0; round < 200; round++) {
        struct ibv_mr *mr = ibv_reg_mr(here.pd, here.memory, MEMORY_SIZE, READ_WRITE);

        failures += !mr || ibv_dereg_mr(mr);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    ck_assert_int_eq(failures, 0);
}

TEST(a_signal_that_the_program_blocks_is_not_taken_by_a_library_thread)
{
    sigset_t set;
    int number;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    assert_done(pthread_sigmask(SIG_BLOCK, &set, NULL));
    assert_done(kill(getpid(), SIGUSR1));
    assert_connection_works();
    assert_done(sigwait(&set, &number));
}
