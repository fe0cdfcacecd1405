/* Waits for input, time or a signal, with no gap in which the signal could be missed. */
#include "invocation/watch.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/macros.h"

static volatile sig_atomic_t stopped;
static sigset_t stopping;

static void note_stop(UNUSED int signal)
{
    stopped = true;
}

void watch_begin(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    /* A second signal acts as usual, which ends a command whose output is stuck. */
    const struct sigaction action = {.sa_handler = note_stop,
                                     .sa_flags = SA_RESTART | SA_RESETHAND};

    sigemptyset(&stopping);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        sigaddset(&stopping, signals[i]);
        sigaction(signals[i], &action, NULL);
    }
}

enum watch_result watch_wait(int fd, uint64_t deadline_ns)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    sigset_t usual;
    int ready = -1;

    sigprocmask(SIG_BLOCK, &stopping, &usual);
    while (ready < 0 && !stopped) {
        uint64_t left = deadline_ns - MIN(clock_now_ns(), deadline_ns);
        const struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};

        ready = ppoll(&input, 1, &timeout, &usual);
    }
    sigprocmask(SIG_SETMASK, &usual, NULL);
    return stopped ? WATCH_STOP : ready ? WATCH_READABLE : WATCH_TIME;
}
