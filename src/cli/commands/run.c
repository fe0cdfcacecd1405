/* `rnicctl run`: finds or starts a daemon with a device, and runs a program on it. */
#include <signal.h>
#include <sys/wait.h>

#include "commands/commands.h"
#include "invocation/rpc.h"
#include "outcome/outcome.h"
#include "outcome/traffic.h"
#include "run/daemon.h"
#include "run/environment.h"
#include "run/job.h"
#include "run/program.h"

/* Returns a status of our own, for a program that succeeds or cannot be started. */
static int run_held(const struct invocation *invocation, struct program_ending *ending)
{
    json_t *earlier = NULL;
    int status = program_set_environment(invocation->program[0], rpc_path());

    if (!status && argument_flag(invocation, "force_rdma"))
        status = environment_force_rdma();
    if (!status && outcome_needs_traffic(invocation))
        status = traffic_read(NULL, &earlier);
    if (!status) {
        *ending = program_run(invocation->program);
        int how = ending->wait_status;

        status = outcome_report(invocation, earlier,
                                how && !(WIFSIGNALED(how) && WTERMSIG(how) == SIGPIPE));
    }
    json_decref(earlier);
    return status;
}

static int run_program(struct invocation *invocation)
{
    bool is_job = argument_flag(invocation, "job");
    int status = is_job ? job_start(invocation->params) : daemon_hold(invocation->params);
    struct program_ending ending = {0};

    if (status)
        return status;
    status = run_held(invocation, &ending);
    int stopped = is_job && !ending.left_processes ? job_stop() : EXIT_DONE;

    if (ending.wait_status)
        return program_mirror_status(ending.wait_status);
    return status ? status : stopped;
}

const struct command run_command = {
    .name = "run",
    .summary = "Run an unmodified verbs program",
    .arguments =
        (const struct argument[]){
            {"--job", "job", VALUE_FLAG,
             .help = "give it a daemon of its own, which only the runs inside it share"},
            OUTCOME_ARGUMENTS,
            FORCE_RDMA_ARGUMENT,
            DEVICE_ARGUMENTS,
            {"--private", "private", VALUE_FLAG,
             .help = "use your private daemon even if the system's is running, as the three "
                     "options above do"},
            {NULL, "program", VALUE_PROGRAM, "PROGRAM...", "the program and its arguments",
             .required = true},
            {0},
        },
    .run = run_program,
    .description =
        "With no daemon to reach, this starts a private one with a software adapter, rnic0, that "
        "is local to the host. Your other runs share it, and it goes two seconds after their last "
        "process. Signals are passed on, and the exit status is the program's. If the program "
        "fails, what went wrong with its RDMA is explained on standard error.",
    .example = "run --job --expect-traffic -- make check",
};
