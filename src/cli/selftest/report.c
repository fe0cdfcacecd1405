/* The self-test's report: its steps, shown as they end, and the facts gathered on the way. */
#include "selftest/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "invocation/command.h"
#include "output/output.h"

static const struct {
    const char *name, *colour;
} results[STEP_RESULTS] = {
    [STEP_PASSED] = {"passed", COLOUR_GOOD},
    [STEP_FAILED] = {"failed", COLOUR_BAD},
    [STEP_SKIPPED] = {"skipped", COLOUR_DOUBTFUL},
};

struct report report_start(const char *device)
{
    return (struct report){.device = device, .steps = json_array(), .facts = json_object()};
}

bool report_step(struct report *report, const char *name, enum step_result result,
                 const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_t *step = json_pack("{ss ss so?}", "step", name, "result", results[result].name, "detail",
                             json_vsprintf(format, arguments));

    va_end(arguments);
    if (!options.json) {
        printf("%s%-7s%s  %-10s  %s\n", output_colour(results[result].colour), results[result].name,
               output_colour(COLOUR_END), field_text(step, "step"), field_text(step, "detail"));
        fflush(stdout); /* the next step may be the one that stops the machine */
    }
    json_array_append_new(report->steps, step);
    report->counts[result]++;
    return result != STEP_FAILED;
}

json_t *report_fact(struct report *report, const char *name, json_t *value)
{
    return json_object_set_new(report->facts, name, value) ? NULL : value;
}

int report_finish(struct report *report)
{
    const unsigned *counts = report->counts;
    json_t *whole = json_pack("{ss sb so}", "device", report->device, "passed",
                              !counts[STEP_FAILED], "steps", report->steps);

    json_object_update_new(whole, report->facts);
    if (options.json)
        output_json(whole);
    else
        printf("%u passed, %u failed, %u skipped\n", counts[STEP_PASSED], counts[STEP_FAILED],
               counts[STEP_SKIPPED]);
    json_decref(whole);
    return counts[STEP_FAILED] ? EXIT_FAILED : EXIT_DONE;
}
