/* Runs rnic-selftest, which tries the device through verbs and prints a line of JSON a step. */
#include "selftest/verbs_program.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/layout.h"
#include "base/lines.h"
#include "invocation/rpc.h"
#include "run/program.h"

#define STEP_DEADLINE_S 120

static int start(const char *device, const char *gid_index, int output, pid_t *pid)
{
    char path[PATH_MAX];
    const char *words[] = {path, device, gid_index, NULL};
    posix_spawn_file_actions_t files;
    int error = layout_find(LAYOUT_SELFTEST, path);

    if (error)
        return error;
    if (program_set_environment(path, rpc_path()))
        return -ELIBACC;
    signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_init(&files);
    error = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn(pid, path, &files, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    return -error;
}

/* Returns the error that ended the stream. */
static int relay_steps(struct report *report, int input)
{
    struct line_reader reader = {.limit = 4096};
    struct line line;
    int error;

    while (!(error = line_read_until(&reader, input, &line,
                                     clock_now_ns() + STEP_DEADLINE_S * NS_PER_S))) {
        json_t *step = json_loads(line.text, 0, NULL);
        const char *name, *detail;
        int passed, skipped;

        if (!json_unpack(step, "{ss sb sb ss}", "step", &name, "passed", &passed, "skipped",
                         &skipped, "detail", &detail))
            report_step(report, name,
                        skipped  ? STEP_SKIPPED
                        : passed ? STEP_PASSED
                                 : STEP_FAILED,
                        "%s", detail);
        json_decref(step);
    }
    line_reader_clear(&reader);
    return error;
}

static void follow(struct report *report, pid_t pid, int input)
{
    unsigned failures = report->counts[STEP_FAILED];
    int status = 0;

    if (relay_steps(report, input) != -ECONNRESET) {
        kill(pid, SIGKILL);
        report_step(report, "verbs", STEP_FAILED, "the next step did not end in %d s",
                    STEP_DEADLINE_S);
        return;
    }
    waitpid(pid, &status, 0);
    if (WIFSIGNALED(status))
        report_step(report, "verbs", STEP_FAILED, "the next step died: %s",
                    strsignal(WTERMSIG(status)));
    else if (status && report->counts[STEP_FAILED] == failures)
        report_step(report, "verbs", STEP_FAILED, "rnic-selftest exited with status %d",
                    WEXITSTATUS(status));
}

void run_verbs_program(struct report *report, const char *gid_index)
{
    int ends[2];
    pid_t pid = 0;
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -errno : 0;

    if (!error) {
        error = start(report->device, gid_index, ends[1], &pid);
        close(ends[1]);
        if (!error)
            follow(report, pid, ends[0]);
        close(ends[0]);
    }
    if (error)
        report_step(report, "verbs", STEP_FAILED,
                    "cannot start rnic-selftest: %s; install rnic again", strerror(-error));
}
