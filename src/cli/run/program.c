/* Stands between a program and whoever started it, so that neither can tell. */
#include "run/program.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/reach.h"
#include "invocation/command.h"
#include "run/environment.h"

/* As shells have them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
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

static _Noreturn void become_program(char **words, pid_t parent)
{
    /* SIGKILL is the one signal that cannot be passed on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILED);
    execvp(words[0], words);
    char path[PATH_MAX];
    int error = errno;

    /* One folder on PATH that cannot be searched turns "not found" into EACCES. */
    if (error == EACCES && !strchr(words[0], '/') && !reach_find(words[0], path))
        error = ENOENT;
    remark("cannot run %s: %s", words[0], strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* A terminal's keys reach the whole process group, and its hang-up only the session's leader. */
static bool reached_program_too(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

int program_run(char **words)
{
    static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                 SIGUSR2, SIGALRM, SIGCONT, SIGWINCH};
    sigset_t watched, before;
    pid_t parent = getpid();
    int status;

    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
        sigaddset(&watched, passed[i]);
    signal(SIGCHLD, SIG_DFL); /* ignoring it would discard the status */
    sigprocmask(SIG_BLOCK, &watched, &before);
    pid_t child = fork();

    if (child < 0)
        return W_EXITCODE(fail(EXIT_FAILED, "cannot fork: %s", strerror(errno)), 0);
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        become_program(words, parent);
    }
    while (waitpid(child, &status, WNOHANG) != child) {
        siginfo_t info;
        int number = sigwaitinfo(&watched, &info);

        if (number > 0 && number != SIGCHLD && info.si_pid != child && !reached_program_too(&info))
            kill(child, number);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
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
