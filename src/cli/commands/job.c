/* `rnicctl job`: a daemon of one's own, for work of several steps. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "invocation/rpc.h"
#include "outcome/outcome.h"
#include "run/daemon.h"
#include "run/environment.h"
#include "run/job.h"

enum {
    IDLE_S = 24 * 3600
};

static void print_for_shell(const char *name, const char *value)
{
    if (!value) {
        printf("unset %s\n", name);
        return;
    }
    printf("export %s='", name);
    for (; *value; value++)
        fputs(*value == '\'' ? "'\\''" : (char[]){*value, '\0'}, stdout);
    puts("'");
}

static int print_variables(bool plain)
{
    json_t *object = json_object();
    int status = EXIT_DONE;

    for (const char *const *name = environment_changes(); !status && *name; name++) {
        const char *value = getenv(*name), *text = value ? value : "";

        if (options.json ? json_object_set_new(object, *name, json_string(text))
                         : plain && strchr(text, '\n'))
            status = fail(EXIT_FAILED, "the value of %s cannot be written in this format", *name);
        else if (!options.json && plain)
            printf("%s=%s\n", *name, text);
        else if (!options.json)
            print_for_shell(*name, value);
    }
    if (!status && options.json)
        output_json(object);
    json_decref(object);
    if (!status && fflush(stdout))
        return fail(EXIT_FAILED, "cannot write the job's variables");
    return status;
}

static int publish(const struct invocation *invocation)
{
    json_t *terms = json_pack("{sI}", "idle_s",
                              (json_int_t)MAX(argument_number(invocation, "idle", IDLE_S), 1));
    int status = environment_join_run(rpc_path());

    if (!status && argument_flag(invocation, "force_rdma"))
        status = environment_force_rdma();
    if (!status)
        status = rpc_call("run.keep", terms, NULL);
    json_decref(terms);
    return status ? status : print_variables(argument_flag(invocation, "env"));
}

static int start(struct invocation *invocation)
{
    int status = job_start(invocation->params);

    if (!status && (status = publish(invocation)))
        job_stop();
    if (status && !options.json && !argument_flag(invocation, "env"))
        puts("false"); /* `eval` has only our output to go by */
    return status;
}

const struct command job_start_command = {
    .name = "job start",
    .summary = "Start a daemon for the commands that follow",
    .arguments =
        (const struct argument[]){
            {"--env", "env", VALUE_FLAG,
             .help = "print NAME=VALUE lines, for $GITHUB_ENV or an IDE, and not commands"},
            {"--idle", "idle", VALUE_SECONDS, "TIME",
             .help = "end the job when nothing has used it for this long, and not for a day"},
            FORCE_RDMA_ARGUMENT,
            DEVICE_ARGUMENTS,
            {0},
        },
    .run = start,
    .description = "This prints the variables that put programs on the job's device, with no "
                   "'rnicctl run' before them. Give them to a shell with "
                   "eval \"$(rnicctl job start)\".",
    .example = "job start --force-rdma --env",
};

static int stop(struct invocation *invocation)
{
    int status = job_connect();

    if (!status)
        status = outcome_report(invocation, NULL, false);
    int stopped = job_stop();

    if (!status && !stopped && options.json)
        puts("{}");
    return status ? status : stopped;
}

const struct command job_stop_command = {
    .name = "job stop",
    .summary = "End the job that the environment names",
    .arguments = (const struct argument[]){OUTCOME_ARGUMENTS, {0}},
    .run = stop,
    .description = "Programs that still use it get IBV_EVENT_DEVICE_FATAL. Its explanations stay, "
                   "for 'rnicctl explain'.",
    .example = "job stop --expect-traffic",
};
