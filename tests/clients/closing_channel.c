/* One thread asks for an rdma_cm event while another destroys the channel, as rping's do. */
#include <fcntl.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <unistd.h>

#include "base/thread_state.h"
#include "victim.h"

TEST_FIXTURE(open_ends, destroy_all);

struct caller {
    pthread_t thread;
    struct rdma_event_channel *channel;
    _Atomic pid_t tid;
    int error;
};

static void *destroy_channel(void *argument)
{
    struct caller *caller = argument;

    caller->tid = gettid();
    rdma_destroy_event_channel(caller->channel);
    return NULL;
}

static void *ask_for_event(void *argument)
{
    struct caller *caller = argument;
    struct rdma_cm_event *event;

    caller->tid = gettid();
    caller->error = rdma_get_cm_event(caller->channel, &event) ? errno : 0;
    return NULL;
}

static void run_until_asleep(struct caller *caller, void *(*body)(void *))
{
    assert_done(pthread_create(&caller->thread, NULL, body, caller));
    wait_for(caller->tid && thread_state(getpid(), caller->tid) == 'S');
}

static void ignore(int signal)
{
    (void)signal;
}

static bool ends_on_a_signal(pthread_t thread)
{
    pthread_kill(thread, SIGUSR1);
    return pthread_tryjoin_np(thread, NULL) == 0;
}

static const struct {
    int flags, error;
} waits[] = {{0, EINTR}, {O_NONBLOCK, EAGAIN}};

/* The stopped daemon keeps the closing thread inside its call. */
TEST_EACH(a_call_for_an_event_that_overlaps_the_channels_end_finds_it_empty, waits)
{
    struct caller closer = {.channel = rdma_create_event_channel()};
    pid_t daemon = pid_from("DAEMON_PID");

    ck_assert_ptr_nonnull(closer.channel);
    struct rdma_event_channel unfreed = *closer.channel;
    struct caller asker = {.channel = &unfreed};

    assert_done(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL));
    assert_done(fcntl(unfreed.fd, F_SETFL, waits[_i].flags));
    assert_done(kill(daemon, SIGSTOP));
    wait_for(thread_state(daemon, daemon) == 'T');
    run_until_asleep(&closer, destroy_channel);
    run_until_asleep(&asker, ask_for_event);
    assert_done(kill(daemon, SIGCONT));
    assert_done(pthread_join(closer.thread, NULL));
    wait_for(ends_on_a_signal(asker.thread));
    ck_assert_str_eq(strerror(asker.error), strerror(waits[_i].error));

    /* One that begins afterwards has no descriptor. */
    ask_for_event(&asker);
    ck_assert_str_eq(strerror(asker.error), strerror(EBADF));
}
