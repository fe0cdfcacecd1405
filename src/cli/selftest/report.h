/* The self-test's report: its steps, shown as they end, and the facts gathered on the way. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/macros.h"

enum step_result {
    STEP_PASSED,
    STEP_FAILED,
    STEP_SKIPPED,
    STEP_RESULTS,
};

struct report {
    const char *device;
    json_t *steps;
    json_t *facts;
    unsigned counts[STEP_RESULTS];
};

struct report report_start(const char *device);

/* Records a step. Returns false if it failed. */
bool report_step(struct report *report, const char *name, enum step_result result,
                 const char *format, ...) PRINTF_LIKE(4, 5);

/* Takes `value`, which only the JSON form shows, and returns it. */
json_t *report_fact(struct report *report, const char *name, json_t *value);

/* Prints the rest of the report, frees it, and returns the exit status. */
int report_finish(struct report *report);
