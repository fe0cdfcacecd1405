/* Writes what the program did wrong on the board. Under the lock. */
#pragma once

#include <inttypes.h>

#include "library/model.h"

/*
 * Records a finding, or counts it if one has the same rule and stacks. Either may be NULL. Returns
 * it, or NULL if the board is full.
 */
struct finding *report_traces(enum rule rule, const struct trace *first, const struct trace *second,
                              const char *format, ...) PRINTF_LIKE(4, 5);

static inline const struct trace *trace_of(const struct site *site)
{
    return site ? &site->trace : NULL;
}

#define report(rule, first, second, ...)                                                           \
    report_traces(rule, trace_of(first), trace_of(second), __VA_ARGS__)

/* Warns that the program has just used `what`, which MANA hardware lacks. */
void report_not_on_mana(const struct site *site, const char *what);

/* "QP", "CQ" and so on. */
const char *kind_name(enum object_kind kind);

/* For messages: "QP 17", and "send 0x1 on QP 17". */
#define OBJECT_FORMAT "%s %" PRIu32
#define OBJECT_WORDS(object) kind_name((object)->kind), (object)->number
#define REQUEST_FORMAT "%s 0x%" PRIx64 " on " OBJECT_FORMAT
#define REQUEST_WORDS(request) (request)->name, (request)->wr_id, OBJECT_WORDS((request)->owner)
