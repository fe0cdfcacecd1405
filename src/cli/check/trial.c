/* Does what `rnicctl run --job` does, in a child with the checker loaded, and reads the board. */
#include "check/check.h"

#include "base/clock.h"
#include "base/layout.h"
#include "base/runtime.h"
#include "commands/commands.h"
#include "contract/check.h"
#include "run/environment.h"
#include "run/keeper.h"
#include "run/private.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIBRARY "librnic-check.so"
#define READER "rnic-check-report"

enum {
    GRACE_S = 5 /* from SIGTERM to SIGKILL */
};

static int find_part(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    int error = layout_find(LAYOUT_CHECK, folder);

    if (error)
        return fail(EXIT_FAILED, "cannot find the checker's folder: %s", strerror(-error));
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX || access(path, R_OK))
        return fail(EXIT_FAILED, "cannot read %s: %s", path, strerror(errno));
    return EXIT_DONE;
}

static int append(const char *name, const char *entry)
{
    const char *old = getenv(name);
    char *list;

    if (asprintf(&list, "%s%s%s", old ? old : "", old && *old ? ":" : "", entry) < 0)
        return fail(EXIT_FAILED, "no memory to set %s", name);
    int status = environment_set(name, list);

    free(list);
    return status;
}

static int load_checker(const char *board, uint64_t seed)
{
    char library[PATH_MAX], number[24];
    int status = find_part(LIBRARY, library);
    bool bare = !status && strchr(library, ' '); /* at which LD_PRELOAD would end the name */

    snprintf(number, sizeof(number), "%" PRIu64, seed);
    if (!status)
        status = append("LD_PRELOAD", bare ? LIBRARY : library);
    if (!status && bare) {
        *strrchr(library, '/') = '\0';
        status = append("LD_LIBRARY_PATH", library);
    }
    if (!status)
        status = environment_set(CHECK_BOARD_VARIABLE, board);
    return status ? status : environment_set(CHECK_SEED_VARIABLE, number);
}

static _Noreturn void become_run(struct invocation *invocation, const char *board, uint64_t seed)
{
    int status = load_checker(board, seed);

    if (options.json) /* standard output is for the report */
        dup2(STDERR_FILENO, STDOUT_FILENO);
    options.json = false;
    keeper_end_all_together();
    json_object_set_new(invocation->params, "job", json_true());
    if (!status)
        status = run_command.run(invocation);
    fflush(NULL);
    _exit(status);
}

/* A terminal's keys reach the program without us. */
static void supervise(pid_t child, const sigset_t *watched, double limit, struct trial *trial)
{
    uint64_t deadline = limit > 0 ? clock_now_ns() + (uint64_t)(limit * NS_PER_S) : 0;

    while (waitpid(child, &trial->wait_status, WNOHANG) != child) {
        int left = clock_ms_until(deadline);
        struct timespec timeout = {left / 1000, (long)(left % 1000 * NS_PER_MS)};
        siginfo_t info;
        int number = sigtimedwait(watched, &info, deadline ? &timeout : NULL);

        if (number < 0 && errno == EAGAIN) {
            kill(child, trial->timed_out ? SIGKILL : SIGTERM);
            trial->timed_out = true;
            deadline = clock_now_ns() + GRACE_S * NS_PER_S;
        } else if (number > 0 && number != SIGCHLD) {
            trial->interrupted |= number != SIGUSR1 && number != SIGUSR2;
            if (info.si_code != SI_KERNEL || number == SIGHUP)
                kill(child, number);
        }
    }
}

static int run_program(struct invocation *invocation, const char *board, struct trial *trial)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t watched, before;
    pid_t parent = getpid();

    sigemptyset(&watched);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaddset(&watched, signals[i]);
    sigprocmask(SIG_BLOCK, &watched, &before);
    fflush(NULL);
    pid_t child = fork();
    int error = errno;

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(EXIT_FAILED);
        sigprocmask(SIG_SETMASK, &before, NULL);
        become_run(invocation, board, trial->seed);
    }
    if (child > 0)
        supervise(child, &watched, argument_number(invocation, "timeout", 0), trial);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child < 0 ? fail(EXIT_FAILED, "cannot fork: %s", strerror(error)) : EXIT_DONE;
}

static int read_board(char *board, json_t **read)
{
    char reader[PATH_MAX];
    posix_spawn_file_actions_t actions;
    int ends[2], status = find_part(READER, reader);
    pid_t child;

    if (status)
        return status;
    if (pipe2(ends, O_CLOEXEC))
        return fail(EXIT_FAILED, "cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int error =
        posix_spawn(&child, reader, &actions, NULL, (char *[]){reader, board, NULL}, environ);

    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *from = fdopen(ends[0], "r");

    *read = from ? json_loadf(from, 0, NULL) : NULL;
    if (from)
        fclose(from);
    if (error)
        return fail(EXIT_FAILED, "cannot run %s: %s", reader, strerror(error));
    waitpid(child, NULL, 0);
    return *read ? EXIT_DONE : fail(EXIT_FAILED, "%s gave no report", reader);
}

int trial_run(struct invocation *invocation, struct trial *trial)
{
    char folder[PATH_MAX], whole[PATH_MAX], board[PATH_MAX + 16];
    int status = private_prepare_folder();

    if (status)
        return status;
    runtime_user_dir(folder);
    snprintf(board, sizeof(board), "%s/check-XXXXXX", realpath(folder, whole) ? whole : folder);
    int fd = mkstemp(board);

    if (fd < 0)
        return fail(status_for_error(-errno), "cannot make a file in %s: %s", folder,
                    strerror(errno));
    close(fd);
    signal(SIGCHLD, SIG_DFL); /* ignoring it would discard the status */
    if (invocation)
        status = run_program(invocation, board, trial);
    if (!status)
        status = read_board(board, &trial->board);
    unlink(board);
    return status;
}
