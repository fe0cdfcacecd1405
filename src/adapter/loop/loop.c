/* The adapter's only thread: descriptors, timers and ready work, asleep in one epoll otherwise. */
#include "loop/loop.h"

#include <errno.h>

#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

enum {

    /* How long ready work may keep descriptors waiting. */
    BUSY_CHECK_NS = 30 * NS_PER_US,
    LINGER_CHECK_NS = 2 * NS_PER_US,
};

static void alarm_rang(struct loop_watch *watch, uint32_t events UNUSED)
{
    container_of(watch, struct loop, alarm)->alarm_ns = UINT64_MAX;
}

int loop_open(struct loop *loop)
{
    *loop = (struct loop){.alarm_ns = UINT64_MAX, .alarm.ready = alarm_rang};
    agenda_init(&loop->agenda);

    loop->alarm.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);

    return loop->epoll < 0 || loop->alarm.fd < 0
               ? -errno
               : loop_watch(loop, &loop->alarm, EPOLLIN | EPOLLET);
}

void loop_close(struct loop *loop)
{
    close(loop->alarm.fd);
    close(loop->epoll);
}

int loop_watch(struct loop *loop, struct loop_watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};

    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->fd, &event) == 0)
        return 0;
    if (errno == EEXIST && epoll_ctl(loop->epoll, EPOLL_CTL_MOD, watch->fd, &event) == 0)
        return 0;
    return -errno;
}

void loop_unwatch(struct loop *loop, struct loop_watch *watch)
{
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    for (int i = 0; i < loop->event_count; i++)
        if (loop->events[i].data.ptr == watch)
            loop->events[i].data.ptr = NULL;
}

/*
 * The alarm only ever moves earlier. Most timers are put off again and again, and one needless
 * wake costs less than a system call before every sleep.
 */
static int wake_by(struct loop *loop, uint64_t deadline_ns)
{
    struct itimerspec when = {
        .it_value = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)}};

    if (deadline_ns >= loop->alarm_ns)
        return 0;
    if (timerfd_settime(loop->alarm.fd, TFD_TIMER_ABSTIME, &when, NULL) < 0)
        return -errno;
    loop->alarm_ns = deadline_ns;
    return 0;
}

static int serve_descriptors(struct loop *loop, int timeout_ms)
{
    int count = epoll_wait(loop->epoll, loop->events, LOOP_EVENTS, timeout_ms);

    if (count < 0)
        return errno == EINTR ? 0 : -errno;
    loop->event_count = count;
    if (count)
        loop->linger.source = &loop->descriptors_score;
    for (int i = 0; i < count; i++) {
        struct loop_watch *watch = loop->events[i].data.ptr;

        if (watch)
            watch->ready(watch, loop->events[i].events);
    }
    loop->event_count = 0;
    return 0;
}

/* Only those that are in line now, so that a task that schedules itself lets descriptors in. */
static void run_tasks(struct loop *loop)
{
    struct agenda ready;

    agenda_init(&ready);
    list_splice(&ready.tasks, &loop->agenda.tasks);
    while (agenda_has_tasks(&ready))
        agenda_run_first(&ready);
}

int loop_turn(struct loop *loop, uint64_t deadline_ns)
{
    struct loop_poller *poller = loop->poller;
    int error = 0;

    if (poller)
        poller->poll(poller);

    uint64_t now = clock_now_ns();
    uint64_t due = MIN(agenda_deadline(&loop->agenda), deadline_ns);
    bool busy = agenda_has_tasks(&loop->agenda) || due <= now;
    bool lingers = !busy && linger_continues(&loop->linger, now);
    bool idle = !busy && !lingers && (!poller || poller->prepare_to_sleep(poller));

    if (idle)
        error = wake_by(loop, due);
    if (!error && (idle || deadline_ns <= now ||
                   now - loop->checked_ns >= (lingers ? LINGER_CHECK_NS : BUSY_CHECK_NS))) {
        error = serve_descriptors(loop, idle ? -1 : 0);
        now = loop->checked_ns = clock_now_ns();
    }
    agenda_expire(&loop->agenda, now);
    run_tasks(loop);
    return error;
}
