/* `rnicctl check`: runs a program under the checker for each seed, and gathers what is found. */
#include "check/check.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "commands/commands.h"
#include "outcome/outcome.h"
#include "run/daemon.h"
#include "run/environment.h"

enum {
    EXIT_TIMED_OUT = 124, /* as timeout(1) has it */
    EXIT_SIGNALLED = 128,
};

struct gathering {
    json_t *report, *suppressions;
    json_t *groups; /* the findings so far, by what makes two the same */
};

static void add_to(json_t *object, const char *name, long long amount)
{
    json_object_set_new(object, name, json_integer(member_number(object, name) + amount));
}

/* Two messages that differ only in their numbers tell of the same mistake. */
static char *group_key(const json_t *finding)
{
    char words[512], *end = words;

    for (const char *at = member_text(finding, "message");
         *at && end < words + sizeof(words) - 1;) {
        if (*at >= '0' && *at <= '9')
            at += strspn(at, "0123456789abcdefx");
        else
            *end++ = *at++;
    }
    *end = '\0';
    json_t *parts = json_pack("[s o O]", member_text(finding, "rule"), json_string_nocheck(words),
                              json_object_get(finding, "stacks"));
    char *key = json_dumps(parts, JSON_COMPACT);

    json_decref(parts);
    return key;
}

/* Whether the group has had a finding of this process before. */
static bool is_seen(struct gathering *gathering, const json_t *group, const json_t *finding,
                    uint64_t seed)
{
    char key[64];

    snprintf(key, sizeof(key), "%p %lld %lld", (const void *)group, (long long)seed,
             member_number(finding, "pid"));
    bool seen = json_object_get(gathering->groups, key);

    json_object_set_new(gathering->groups, key, json_true());
    return seen;
}

static void add_finding(struct gathering *gathering, json_t *finding, uint64_t seed)
{
    char *key = group_key(finding);
    json_t *group = key ? json_object_get(gathering->groups, key) : NULL;

    if (group) {
        add_to(group, "count", member_number(finding, "count"));
        add_to(group, "processes", !is_seen(gathering, group, finding, seed));
    } else if (suppressions_match(gathering->suppressions, finding)) {
        add_to(gathering->report, "suppressed", 1);
    } else {
        add_to(finding, "processes", !is_seen(gathering, finding, finding, seed));
        add_to(finding, "seed", (long long)seed);
        add_to(gathering->report, is_error(finding) ? "errors" : "warnings", 1);
        json_array_append(json_object_get(gathering->report, "findings"), finding);
    }
    if (key && !group)
        json_object_set(gathering->groups, key, finding);
    free(key);
}

/* Returns the exit status that the run deserves. */
static int add_trial(struct gathering *gathering, const struct trial *trial)
{
    const json_t *findings = json_object_get(trial->board, "findings");
    long long processes = member_number(trial->board, "processes");
    int ending = trial->wait_status;

    for (size_t i = 0; i < json_array_size(findings); i++)
        add_finding(gathering, json_array_get(findings, i), trial->seed);
    json_array_append_new(
        json_object_get(gathering->report, "runs"),
        json_pack("{sI so so sb sI}", "seed", (json_int_t)trial->seed, "status",
                  WIFEXITED(ending) ? json_integer(WEXITSTATUS(ending)) : json_null(), "signal",
                  WIFSIGNALED(ending) ? json_integer(WTERMSIG(ending)) : json_null(), "timed_out",
                  trial->timed_out, "processes", (json_int_t)processes));
    int status = member_number(gathering->report, "errors") ? EXIT_CHECK_ERRORS
                 : trial->timed_out                         ? EXIT_TIMED_OUT
                 : WIFSIGNALED(ending)                      ? EXIT_SIGNALLED + WTERMSIG(ending)
                                                            : WEXITSTATUS(ending);

    if (status && processes && !trial->interrupted)
        json_object_set_new(gathering->report, "failed_seed",
                            json_integer((json_int_t)trial->seed));
    return status || processes ? status : EXIT_FAILED;
}

static uint64_t count_of(const struct invocation *invocation, const char *param)
{
    const json_t *value = json_object_get(invocation->params, param);

    return value ? (uint64_t)json_integer_value(value) : 1;
}

static int run_seeds(struct invocation *invocation, struct gathering *gathering)
{
    struct trial trial = {0};
    int status = EXIT_DONE;

    for (uint64_t run = 0; run < count_of(invocation, "runs") && !status && !trial.interrupted;
         run++) {
        trial = (struct trial){.seed = (count_of(invocation, "seed") + run) & INT64_MAX};
        status = trial_run(invocation, &trial);
        if (!status)
            status = add_trial(gathering, &trial);
        json_decref(trial.board);
    }
    return status;
}

static int check_with_rules(struct invocation *invocation, struct gathering *gathering,
                            const json_t *rules)
{
    const char *suppressions = argument_text(invocation, "suppress");
    const char *junit_path = argument_text(invocation, "junit");
    int status =
        suppressions ? suppressions_read(suppressions, rules, gathering->suppressions) : EXIT_DONE;

    if (status)
        return status;
    FILE *junit = junit_path ? fopen(junit_path, "we") : NULL; /* before a long run, not after */

    if (junit_path && !junit)
        return fail(status_for_error(-errno), "cannot write %s: %s", junit_path, strerror(errno));
    status = run_seeds(invocation, gathering);
    if (options.json)
        output_json(gathering->report);
    else if (json_array_size(json_object_get(gathering->report, "runs")))
        check_print(gathering->report);
    if (!junit)
        return status;
    check_write_junit(junit, gathering->report, rules);
    if (fclose(junit)) {
        remark("cannot write %s: %s", junit_path, strerror(errno));
        return status ? status : EXIT_FAILED;
    }
    return status;
}

static int check(struct invocation *invocation)
{
    struct trial empty = {0};
    char program[1024];

    if (!count_of(invocation, "runs"))
        return fail(EXIT_USAGE, "--runs is 0, and must be 1 or more");
    int status = trial_run(NULL, &empty);

    if (status)
        return status;
    struct gathering gathering = {
        json_pack("{ss s[] sn si si si s[]}", "program",
                  text_escape(program, sizeof(program), invocation->program[0]), "runs",
                  "failed_seed", "errors", 0, "warnings", 0, "suppressed", 0, "findings"),
        json_array(),
        json_object(),
    };

    status = check_with_rules(invocation, &gathering, json_object_get(empty.board, "rules"));
    json_decref(gathering.report);
    json_decref(gathering.suppressions);
    json_decref(gathering.groups);
    json_decref(empty.board);
    return status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Run a program, and report its verbs mistakes",
    .arguments =
        (const struct argument[]){
            {"--seed", "seed", VALUE_COUNT, "N",
             .help = "how the device behaves: 1, the default, is as late as is legal, 2 as early, "
                     "and others mix the two"},
            {"--runs", "runs", VALUE_COUNT, "N", .help = "try this many seeds, until one fails"},
            {"--timeout", "timeout", VALUE_SECONDS, "SECONDS", .help = "end and fail a longer run"},
            {"--suppress", "suppress", VALUE_FILE, "FILE",
             .help = "leave out what its lines name, as in 'leak libfabric.so'"},
            {"--junit", "junit", VALUE_FILE, "FILE", .help = "write a JUnit report there too"},
            OUTCOME_ARGUMENTS,
            FORCE_RDMA_ARGUMENT,
            DEVICE_ARGUMENTS,
            {NULL, "program", VALUE_PROGRAM, "PROGRAM...", "the program and its arguments",
             .required = true},
            {0},
        },
    .run = check,
    .description = "The program and all that it starts run unmodified, in a job of their own, on a "
                   "device that "
                   "is as awkward as the rules allow. Each mistake is reported with the program's "
                   "call stacks, "
                   "even if the run worked. The exit status is 66 if there is an error, and else "
                   "the program's. "
                   "rnicctl-check(1) has the rules.",
    .example = "check --runs 5 --junit check.xml -- make test",
};
