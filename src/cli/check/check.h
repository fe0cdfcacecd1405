/* The parts of `rnicctl check`. A report is the JSON that -j prints, as docs/schema.json has it. */
#pragma once

#include <stdio.h>

#include "invocation/command.h"

enum {
    EXIT_CHECK_ERRORS = 66 /* as ThreadSanitizer's */
};

/* One run of the program. */
struct trial {
    uint64_t seed;
    int wait_status;
    bool timed_out, interrupted;
    json_t *board; /* what rnic-check-report printed */
};

/* trial.c: runs the program in a job, or with no invocation only learns the rules. Returns a
 * status. */
int trial_run(struct invocation *invocation, struct trial *trial);

/* suppressions.c: reads a file into an array. Returns an exit status. */
int suppressions_read(const char *path, const json_t *rules, json_t *suppressions);

bool suppressions_match(const json_t *suppressions, const json_t *finding);

/* print.c */
void check_print_finding(FILE *out, const json_t *finding, bool colour);

/* print.c: writes how a run's program failed, as in "exited with status 1". False if it did not. */
bool check_describe_ending(const json_t *run, char *text, size_t size);

/* print.c: writes the findings and the verdict on standard error. */
void check_print(const json_t *report);

/* junit.c: writes a test case for each rule and each run. */
void check_write_junit(FILE *out, const json_t *report, const json_t *rules);

static inline const char *member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text ? text : "";
}

static inline long long member_number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static inline bool is_error(const json_t *finding)
{
    return *member_text(finding, "severity") == 'e';
}
