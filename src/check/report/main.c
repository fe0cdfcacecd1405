/*
 * rnic-check-report: prints a run's board as JSON, for `rnicctl check`. It is a program of its own
 * so that no other command loads libdw. Usage: rnic-check-report BOARD
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "report/symbols.h"

#define RULE_ROW(constant, name, error, first, second) {name, error, {first, second}},

static const struct {
    const char *name;
    bool error;
    const char *roles[2];
} rules[RULES] = {EACH_RULE(RULE_ROW)};

static const char *severity_of(enum rule rule)
{
    return rules[rule].error ? "error" : "warning";
}

static json_t *describe(const struct board *board, const struct finding *finding)
{
    json_t *stacks = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(finding->traces); i++) {
        if (finding->traces[i].frames[0])
            json_array_append_new(stacks, json_pack("{ss so}", "role",
                                                    rules[finding->rule].roles[i], "frames",
                                                    symbols_describe(board, &finding->traces[i])));
    }
    return json_pack("{ss ss so so si sI so}", "rule", rules[finding->rule].name, "severity",
                     severity_of(finding->rule), "message",
                     safe_string(finding->message, sizeof(finding->message)), "program",
                     safe_string(finding->program, sizeof(finding->program)), "pid", finding->pid,
                     "count", (json_int_t)finding->count, "stacks", stacks);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "this is a part of 'rnicctl check'");
    int fd = open(argv[1], O_RDWR);
    const struct board *board = fd < 0 || ftruncate(fd, sizeof(*board))
                                    ? MAP_FAILED
                                    : mmap(NULL, sizeof(*board), PROT_READ, MAP_SHARED, fd, 0);

    if (board == MAP_FAILED)
        err(1, "%s", argv[1]);
    json_t *names = json_array(), *findings = json_array();

    for (unsigned i = 0; i < MIN(board->finding_count, BOARD_FINDINGS); i++) {
        struct finding finding = board->findings[i]; /* a stray process may still be writing */

        if (finding.count && finding.rule < RULES)
            json_array_append_new(findings, describe(board, &finding));
    }
    for (enum rule rule = 0; rule < RULES; rule++) {
        struct finding rest = {board->unrecorded[rule], rule, .program = "?",
                               .message = "there was no room to record these"};

        if (rest.count)
            json_array_append_new(findings, describe(board, &rest));
        json_array_append_new(
            names, json_pack("{ss ss}", "rule", rules[rule].name, "severity", severity_of(rule)));
    }
    json_t *report = json_pack("{sI so so}", "processes", (json_int_t)board->processes, "rules",
                               names, "findings", findings);
    bool failed = !report || json_dumpf(report, stdout, JSON_COMPACT) || fflush(stdout);

    json_decref(report);
    return failed;
}
