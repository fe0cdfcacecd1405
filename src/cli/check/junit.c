/* A report as the JUnit XML that CI services read. */
#include "check/check.h"

#include <stdlib.h>
#include <string.h>

/* The text is UTF-8 with no control character but line ends. XML also lacks U+FFFE and U+FFFF. */
static void put_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
            fputs("&#xfffd;", out);
            text += 2;
        } else {
            fprintf(out, strchr("<>&\"", *text) ? "&#%d;" : "%c", *text);
        }
    }
}

static void put_finding(FILE *out, const json_t *finding)
{
    char *text = NULL;
    size_t size;
    FILE *memory = open_memstream(&text, &size);

    if (!memory)
        return;
    check_print_finding(memory, finding, false);
    fputc('\n', memory);
    fclose(memory);
    put_text(out, text);
    free(text);
}

static const json_t *first_of(const json_t *findings, const json_t *rule)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (!strcmp(member_text(json_array_get(findings, i), "rule"), member_text(rule, "rule")))
            return json_array_get(findings, i);
    }
    return NULL;
}

static void open_case(FILE *out, const char *program, const char *name)
{
    fputs("    <testcase classname=\"", out);
    put_text(out, program);
    fprintf(out, "\" name=\"%s\">", name);
}

static void put_rule(FILE *out, const char *program, const json_t *findings, const json_t *rule)
{
    const json_t *first = first_of(findings, rule);

    open_case(out, program, member_text(rule, "rule"));
    if (first && is_error(rule)) {
        fprintf(out, "<failure type=\"%s\" message=\"", member_text(rule, "rule"));
        put_text(out, member_text(first, "message"));
        fputs("\">", out);
    } else if (first) {
        fputs("<system-out>", out);
    }
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (!strcmp(member_text(json_array_get(findings, i), "rule"), member_text(rule, "rule")))
            put_finding(out, json_array_get(findings, i));
    }
    fprintf(out, "%s</testcase>\n", !first ? "" : is_error(rule) ? "</failure>" : "</system-out>");
}

static void put_run(FILE *out, const char *program, const json_t *run)
{
    char text[128];

    snprintf(text, sizeof(text), "seed %lld", member_number(run, "seed"));
    open_case(out, program, text);
    if (check_describe_ending(run, text, sizeof(text)))
        fprintf(out, "<failure type=\"program\" message=\"the program %s\"/>", text);
    fputs("</testcase>\n", out);
}

void check_write_junit(FILE *out, const json_t *report, const json_t *rules)
{
    const json_t *findings = json_object_get(report, "findings"),
                 *runs = json_object_get(report, "runs");
    const char *program = basename(member_text(report, "program"));
    size_t failures = 0;
    char unused[128];

    for (size_t i = 0; i < json_array_size(rules); i++)
        failures +=
            is_error(json_array_get(rules, i)) && first_of(findings, json_array_get(rules, i));
    for (size_t i = 0; i < json_array_size(runs); i++)
        failures += check_describe_ending(json_array_get(runs, i), unused, sizeof(unused));
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"rnicctl check\" tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n",
            json_array_size(rules) + json_array_size(runs), failures);
    for (size_t i = 0; i < json_array_size(rules); i++)
        put_rule(out, program, findings, json_array_get(rules, i));
    for (size_t i = 0; i < json_array_size(runs); i++)
        put_run(out, program, json_array_get(runs, i));
    fputs("  </testsuite>\n</testsuites>\n", out);
}
