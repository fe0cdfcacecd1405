/* Touches memory that may have been unmapped, protected or cut from its file, and survives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Calls `access`. Returns false if it faulted, and a handler abandoned it with guard_escape(). */
bool guard_call(void (*access)(void *argument), void *argument);

/*
 * For a handler of SIGSEGV and SIGBUS, with its third argument. Returns only if the thread is not
 * inside guard_call().
 */
void guard_escape(void *context);

/*
 * What copies under a guard: memcpy(), or the one behind a sanitizer's. A sanitizer cannot see the
 * completions that order a device's copies, and would take each for a race.
 */
extern void *(*guard_memcpy)(void *to, const void *from, size_t length);
