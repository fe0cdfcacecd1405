/* Starts the program, and outlasts all that it starts. */
#include "run/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/reach.h"
#include "invocation/command.h"
#include "invocation/rpc.h"

/* As shells have them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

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

static bool ends_all_together;

void keeper_end_all_together(void)
{
    ends_all_together = true;
}

/* Each that dies leaves its own children to us. Returns false if they cannot be listed. */
static bool kill_descendants(void)
{
    do {
        FILE *children = fopen("/proc/thread-self/children", "re");

        if (!children)
            return false;
        for (char word[16]; fscanf(children, "%15s", word) == 1;)
            kill((pid_t)strtol(word, NULL, 10), SIGKILL);
        fclose(children);
    } while (wait(NULL) > 0 || errno == EINTR);
    return true;
}

static struct program_ending follow(pid_t program, int run, int children)
{
    struct pollfd inputs[] = {{.fd = children, .events = POLLIN}, {.fd = run, .events = POLLIN}};
    bool ends_all = false;

    for (;;) {
        struct program_ending ending = {0};
        struct signalfd_siginfo unused;
        struct keeper_signal passed;
        bool ended = false;
        pid_t child;
        int status;

        poll(inputs, ARRAY_SIZE(inputs), -1);
        UNUSED ssize_t taken = read(children, &unused, sizeof(unused));

        while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
            ended |= child == program;
            ending.wait_status = child == program ? status : ending.wait_status;
        }
        ending.left_processes = child == 0 && !(ended && ends_all && kill_descendants());
        if (ended)
            return ending;
        if (!inputs[1].revents)
            continue;
        if (recv(run, &passed, sizeof(passed), 0) != sizeof(passed)) {
            passed = (struct keeper_signal){.number = SIGKILL};
            inputs[1].fd = -1;
        }
        ends_all |= ends_all_together && (passed.number == SIGTERM || passed.number == SIGKILL);
        if (passed.sender != program)
            kill(program, passed.number);
    }
}

/* Nobody who waits for the run's output to end, or signals its group, should meet the keeper. */
static bool take_over(int *run)
{
    json_t *params = json_pack("{sb}", "same_run", true);

    rpc_close();
    *run = dup2(*run, STDERR_FILENO + 1);
    closefrom(STDERR_FILENO + 2);
    int nothing = open("/dev/null", O_RDWR);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    setsid();
    bool holds = rpc_try("daemon.hold", params, NULL) == 0;
    UNUSED int moved = chdir("/");

    json_decref(params);
    return holds;
}

void keeper_run(char **words, const sigset_t *mask, int run)
{
    pid_t self = getpid();
    sigset_t only_children;

    sigemptyset(&only_children);
    sigaddset(&only_children, SIGCHLD);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int children = signalfd(-1, &only_children, SFD_CLOEXEC | SFD_NONBLOCK);
    pid_t program = children < 0 ? -1 : fork();

    if (program < 0)
        _exit(fail(EXIT_FAILED, "cannot start %s: %s", words[0], strerror(errno)));
    if (program == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        become_program(words, self);
    }
    struct program_ending ending = follow(program, run, children);

    ending.left_processes = ending.left_processes && take_over(&run);
    send(run, &ending, sizeof(ending), MSG_NOSIGNAL);
    /* Those that came to the run's group were for the program. */
    sigset_t pending;

    for (sigfillset(&pending); sigtimedwait(&pending, NULL, &(struct timespec){0}) > 0;)
        continue;
    sigprocmask(SIG_SETMASK, mask, NULL);
    while (ending.left_processes && (wait(NULL) > 0 || errno == EINTR))
        continue;
    _exit(EXIT_DONE);
}
