/* The program's own libibverbs, which serves every device but ours. */
#pragma once

#include <stdbool.h>

/* Set while it looks for the kernel's devices, and so must not be shown ours. */
extern _Thread_local bool system_is_searching;

/*
 * Returns its `name`, or NULL if it has none or is not loaded. `version` may be NULL. What is found
 * is kept in `cache`.
 */
void *system_symbol(void *_Atomic *cache, const char *name, const char *version);

/* The C library's dlopen(). */
void *system_dlopen(const char *name, int flags);

/* Returns the path by which this library was loaded. */
const char *own_path(void);
