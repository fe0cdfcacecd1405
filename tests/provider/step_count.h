/* Counts the user-space instructions of a call exactly, by single-stepping it from a parent. */
#pragma once

#include <stddef.h>

typedef int counted_call(void);

/*
 * Returns in a traced child. When that ends, the parent prints "NAME COUNT" with the median for
 * each of the `kinds` names, and exits with the child's status.
 */
void step_count_start(const char *const *names, size_t kinds);

/* Counts one call, less what counting a function that only returns would give. */
int step_count(size_t kind, counted_call *call);
