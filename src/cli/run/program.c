/* Stands between a program and whoever started it, so that neither can tell. */
#include "run/program.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/reach.h"
#include "invocation/command.h"
#include "run/environment.h"

enum {
    EXIT_SIGNALLED = 128 /* as shells have it */
};

int program_set_environment(const char *program, const char *socket_path)
{
    char path[PATH_MAX];
    int status = environment_join_run(socket_path);
    const char *obstacle = !status && reach_find(program, path) ? reach_obstacle(path) : NULL;

    if (obstacle)
        reach_report(path, obstacle);
    return status;
}

/* A terminal's keys reach the whole process group, and its hang-up only the session's leader. */
static bool reached_program_too(const struct signalfd_siginfo *info)
{
    return info->ssi_code == SI_KERNEL && !(info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

static struct program_ending relay(pid_t keeper, int to_keeper, int signals)
{
    struct pollfd inputs[] = {{.fd = signals, .events = POLLIN},
                              {.fd = to_keeper, .events = POLLIN}};
    struct program_ending ending = {0};
    struct signalfd_siginfo info;

    while (poll(inputs, ARRAY_SIZE(inputs), -1) < 0 || !inputs[1].revents)
        if (read(signals, &info, sizeof(info)) > 0 && info.ssi_signo != SIGCHLD &&
            !reached_program_too(&info))
            send(to_keeper, &(struct keeper_signal){(int)info.ssi_signo, (pid_t)info.ssi_pid},
                 sizeof(struct keeper_signal), MSG_NOSIGNAL);
    ssize_t size;

    /* That error says only that it left a signal unread. */
    while ((size = recv(to_keeper, &ending, sizeof(ending), 0)) < 0 && errno == ECONNRESET)
        continue;
    if (!ending.left_processes)
        waitpid(keeper, size == sizeof(ending) ? NULL : &ending.wait_status, 0);
    return ending;
}

struct program_ending program_run(char **words)
{
    static const int watched_signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                          SIGUSR1, SIGUSR2, SIGALRM, SIGCONT, SIGWINCH};
    struct program_ending ending = {0};
    sigset_t watched, before;
    int ends[2] = {-1, -1};

    sigemptyset(&watched);
    for (size_t i = 0; i < ARRAY_SIZE(watched_signals); i++)
        sigaddset(&watched, watched_signals[i]);
    signal(SIGCHLD, SIG_DFL); /* ignoring it would discard the status */
    sigprocmask(SIG_BLOCK, &watched, &before);
    int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    pid_t keeper =
        signals < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

    if (keeper == 0) {
        close(ends[0]);
        keeper_run(words, &before, ends[1]);
    }
    if (keeper < 0)
        ending.wait_status =
            W_EXITCODE(fail(EXIT_FAILED, "cannot start %s: %s", words[0], strerror(errno)), 0);
    close(ends[1]);
    if (keeper > 0)
        ending = relay(keeper, ends[0], signals);
    close(ends[0]);
    close(signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ending;
}

int program_mirror_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the program's core is the one that matters */
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    return EXIT_SIGNALLED + WTERMSIG(wait_status);
}
