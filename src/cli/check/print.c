/* A report as text. Its strings have been escaped already. */
#include "check/check.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "output/output.h"

enum {
    WARNING_FRAMES = 4 /* without -d */
};

static const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}

static const char *shortened(const char *path)
{
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof(here)) ? strlen(here) : 0;

    return length && !strncmp(path, here, length) && path[length] == '/' ? path + length + 1 : path;
}

static void print_frame(FILE *out, const json_t *frame)
{
    const char *function = member_text(frame, "function"), *module = member_text(frame, "module");

    fprintf(out, "    %s", *function ? function : "?");
    if (member_number(frame, "line"))
        fprintf(out, " at %s:%lld\n", shortened(member_text(frame, "file")),
                member_number(frame, "line"));
    else
        fprintf(out, " in %s+0x%llx\n", *module ? basename(module) : "?",
                member_number(frame, "offset"));
}

void check_print_finding(FILE *out, const json_t *finding, bool colour)
{
    const json_t *stacks = json_object_get(finding, "stacks");
    size_t most = is_error(finding) || options.details ? SIZE_MAX : WARNING_FRAMES;
    long long count = member_number(finding, "count"),
              processes = member_number(finding, "processes");

    fprintf(out, "%s%s%s: %s: %s\n",
            colour ? output_colour(is_error(finding) ? COLOUR_BAD : COLOUR_DOUBTFUL) : "",
            member_text(finding, "severity"), colour ? output_colour(COLOUR_END) : "",
            member_text(finding, "rule"), member_text(finding, "message"));
    fprintf(out, "  in %s (pid %lld)", member_text(finding, "program"),
            member_number(finding, "pid"));
    if (processes > 1)
        fprintf(out, " and %lld more process%s", processes - 1, processes > 2 ? "es" : "");
    fprintf(out, count > 1 ? ", %lld times\n" : "\n", count);
    for (size_t i = 0; i < json_array_size(stacks); i++) {
        const json_t *frames = json_object_get(json_array_get(stacks, i), "frames");

        fprintf(out, "  %s:\n", member_text(json_array_get(stacks, i), "role"));
        for (size_t j = 0; j < MIN(json_array_size(frames), most); j++)
            print_frame(out, json_array_get(frames, j));
    }
}

bool check_describe_ending(const json_t *run, char *text, size_t size)
{
    if (json_is_true(json_object_get(run, "timed_out")))
        snprintf(text, size, "ran out of time");
    else if (member_number(run, "signal"))
        snprintf(text, size, "died of signal %lld (%s)", member_number(run, "signal"),
                 strsignal((int)member_number(run, "signal")));
    else if (member_number(run, "status"))
        snprintf(text, size, "exited with status %lld", member_number(run, "status"));
    else if (!member_number(run, "processes"))
        snprintf(text, size, "opened no rnic device, so nothing was checked");
    else
        return false;
    return true;
}

static void print_findings(const json_t *findings, bool errors)
{
    bool colour = isatty(STDERR_FILENO);

    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (is_error(json_array_get(findings, i)) == errors) {
            check_print_finding(stderr, json_array_get(findings, i), colour);
            fputc('\n', stderr);
        }
    }
}

void check_print(const json_t *report)
{
    const json_t *runs = json_object_get(report, "runs");
    long long errors = member_number(report, "errors"),
              warnings = member_number(report, "warnings");
    long long count = (long long)json_array_size(runs);
    char ending[128], suppressed[48] = "";

    print_findings(json_object_get(report, "findings"), false);
    print_findings(json_object_get(report, "findings"), true); /* last, where a log is read from */
    if (check_describe_ending(json_array_get(runs, (size_t)count - 1), ending, sizeof(ending)))
        remark("the program %s", ending);
    if (member_number(report, "suppressed"))
        snprintf(suppressed, sizeof(suppressed), ", and %lld suppressed",
                 member_number(report, "suppressed"));
    remark("%lld error%s and %lld warning%s in %lld run%s%s", errors, plural(errors), warnings,
           plural(warnings), count, plural(count), suppressed);
    if (json_is_integer(json_object_get(report, "failed_seed")))
        remark("seed %lld failed; --seed %lld tries it again", member_number(report, "failed_seed"),
               member_number(report, "failed_seed"));
}
