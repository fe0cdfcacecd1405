/* Groups a process's repeats, so that each costs one look-up. */
#include "library/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static struct map found; /* by a hash of rule, stacks and wording */

const char *kind_name(enum object_kind kind)
{
    static const char *const names[OBJECT_KINDS] = {
        "context", "QP", "SRQ", "CQ", "channel", "address handle", "window", "region", "PD",
    };

    return names[kind];
}

static uint64_t mix(uint64_t hash, const void *pointer)
{
    return (hash ^ hash >> 31 ^ (uintptr_t)pointer) * 0x9e3779b97f4a7c15ULL;
}

struct finding *report_traces(enum rule rule, const struct trace *first, const struct trace *second,
                              const char *format, ...)
{
    uint64_t key = mix(mix(mix(rule, first), second), format);
    struct finding *finding = map_get(&found, key);
    struct board *board = world.board;
    va_list arguments;

    if (finding) {
        finding->count++;
        return finding;
    }
    unsigned index = board->finding_count < BOARD_FINDINGS ? board->finding_count++ : UINT_MAX;

    if (index >= BOARD_FINDINGS) {
        board->unrecorded[rule]++;
        return NULL;
    }
    finding = &board->findings[index];
    finding->rule = rule;
    finding->pid = getpid();
    snprintf(finding->program, sizeof(finding->program), "%s", program_invocation_short_name);
    va_start(arguments, format);
    vsnprintf(finding->message, sizeof(finding->message), format, arguments);
    va_end(arguments);
    if (first)
        finding->traces[0] = *first;
    if (second)
        finding->traces[1] = *second;
    finding->count = 1;
    must_add(&found, key, finding);
    return finding;
}

void report_not_on_mana(const struct site *site, const char *what)
{
    report(RULE_NOT_ON_MANA, site, NULL, "MANA hardware has no %s", what);
}
