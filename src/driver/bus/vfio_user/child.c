/* Runs rnic-adapter as a child, watched through a pidfd so that no signal is involved. */
#include "bus/vfio_user/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/layout.h"
#include "base/log.h"
#include "bus/backend.h"

enum {
    SOCKET_FD = 3, /* in the child */
    OPTIONS_MAX = 32,
    LOG_LINE_MAX = 16384,
    KILL_WAIT_US = 1000000,
    TIMER_ACCURACY_US = 1000,
};

static int spawn(pid_t *pid, const char *const *options, int socket, int log)
{
    char path[PATH_MAX];
    const char *argv[OPTIONS_MAX + 4] = {path, "--fd", "3"};
    int error = layout_find(LAYOUT_ADAPTER, path);

    if (error)
        return bus_fail(error, "cannot find rnic-adapter beside this program: %s; install it again",
                        strerror(-error));
    for (size_t i = 0; options && options[i]; i++) {
        if (i == OPTIONS_MAX)
            return bus_fail(-E2BIG, "rnic-adapter takes at most %d arguments", OPTIONS_MAX);
        argv[3 + i] = options[i];
    }
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes; /* its process group is its own: Ctrl-C is for the daemon */
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&files);
    error = posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&files, socket, SOCKET_FD);
    if (!error)
        error = posix_spawn_file_actions_addclosefrom_np(&files, SOCKET_FD + 1);
    if (!error)
        error = posix_spawn(pid, path, &files, &attributes, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error ? bus_fail(-error, "cannot start %s: %s", path, strerror(error)) : 0;
}

static void relay_log(struct child *child)
{
    struct line line;
    int error = 0;

    while (child->log_source && !error) {
        error = line_read(&child->log, sd_event_source_get_io_fd(child->log_source), &line);
        if (error)
            break;
        descriptors_close(&line.fds);
        log_warning("%s", line.text);
        snprintf(child->last_words, sizeof(child->last_words), "%s", line.text);
    }
    if (error != -EAGAIN)
        child->log_source = sd_event_source_disable_unref(child->log_source);
}

static int on_log(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *arg)
{
    relay_log(arg);
    return 0;
}

static void report_stopped(struct child *child)
{
    child->timer = sd_event_source_disable_unref(child->timer);
    child->stopped(child);
}

static int on_exit_ready(sd_event_source *source, int pidfd, UNUSED uint32_t events, void *arg)
{
    struct child *child = arg;
    siginfo_t info = {0};

    waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED | WNOHANG);
    if (!child) {
        sd_event_source_disable_unref(source);
        return 0;
    }
    child->pid = 0;
    child->exit_source = sd_event_source_disable_unref(source);
    relay_log(child);
    if (info.si_code == CLD_EXITED)
        snprintf(child->fate, sizeof(child->fate), "exited with status %d%s%s", info.si_status,
                 info.si_status && *child->last_words ? ": " : "",
                 info.si_status ? child->last_words : "");
    else if (info.si_code && !child->killed)
        snprintf(child->fate, sizeof(child->fate), "was ended by signal %d (%s)", info.si_status,
                 strsignal(info.si_status));
    if (child->timer)
        report_stopped(child);
    return 0;
}

static void arm_timer(struct child *child, uint64_t delay_us)
{
    sd_event_source_set_time_relative(child->timer, delay_us);
    sd_event_source_set_enabled(child->timer, SD_EVENT_ONESHOT);
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t usec, void *arg)
{
    struct child *child = arg;

    if (child->killed) {
        report_stopped(child);
        return 0;
    }
    /* The pid is still ours, since the child has not been reaped. */
    kill(child->pid, SIGKILL);
    child->killed = true;
    arm_timer(child, KILL_WAIT_US);
    return 0;
}

/* Takes `fd`, whatever the outcome. */
static int watch(sd_event *loop, sd_event_source **source, int fd, sd_event_io_handler_t handler,
                 struct child *child)
{
    int error = fd < 0 ? -errno : sd_event_add_io(loop, source, fd, EPOLLIN, handler, child);

    if (error >= 0)
        return sd_event_source_set_io_fd_own(*source, true);
    if (fd >= 0)
        close(fd);
    return error;
}

static int watch_child(struct child *child, sd_event *loop, int log)
{
    int error = watch(loop, &child->log_source, log, on_log, child);

    if (error >= 0)
        error = watch(loop, &child->exit_source, (int)syscall(SYS_pidfd_open, child->pid, 0),
                      on_exit_ready, child);
    if (error >= 0)
        error = sd_event_add_time(loop, &child->timer, CLOCK_MONOTONIC, 0, TIMER_ACCURACY_US,
                                  on_timer, child);
    if (error < 0)
        return bus_fail(error, "cannot watch rnic-adapter: %s", strerror(-error));
    /* Its end is seen first on its socket, which leads to child_stop(). */
    sd_event_source_set_enabled(child->exit_source, SD_EVENT_OFF);
    sd_event_source_set_enabled(child->timer, SD_EVENT_OFF);
    return 0;
}

int child_start(struct child *child, sd_event *loop, const char *const *options,
                void (*stopped)(struct child *))
{
    int bus[2];
    int log[2];

    child->stopped = stopped;
    child->log.limit = LOG_LINE_MAX;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, bus))
        return bus_fail_errno("cannot make a socket for rnic-adapter");
    int error = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, log)) {
        error = bus_fail_errno("cannot make a socket for rnic-adapter");
    } else {
        error = spawn(&child->pid, options, bus[1], log[1]);
        close(log[1]);
        if (error)
            close(log[0]);
        else
            error = watch_child(child, loop, log[0]);
    }
    close(bus[1]);
    if (error)
        close(bus[0]);
    return error ? error : bus[0];
}

void child_stop(struct child *child, uint64_t grace_us)
{
    if (child->stopping)
        return;
    child->stopping = true;
    sd_event_source_set_enabled(child->exit_source, SD_EVENT_ON);
    arm_timer(child, grace_us);
}

void child_clear(struct child *child)
{
    if (child->pid)
        kill(child->pid, SIGKILL);
    if (child->pid && !child->stopping) {
        waitpid(child->pid, NULL, 0); /* it has only just started, so nothing can hold it up */
        sd_event_source_disable_unref(child->exit_source);
    } else if (child->pid) {
        sd_event_source_set_userdata(child->exit_source, NULL);
    }
    sd_event_source_disable_unref(child->log_source);
    sd_event_source_disable_unref(child->timer);
    line_reader_clear(&child->log);
    *child = (struct child){0};
}
