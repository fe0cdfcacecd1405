/* The records of explain.list, as people are shown them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/*
 * Returns the first of each kind, in order, with a "count". Records are of one kind if they differ
 * only in numbers, and come from one process, or with `by_command` from processes of one name.
 */
json_t *failures_group(const json_t *records, bool by_command);

/* Returns what to add to such a record's message: how often it came again, if it did. */
const char *failures_repeats(const json_t *group);

/* Prints those of the connection's run on standard error. */
void failures_print_run(void);
