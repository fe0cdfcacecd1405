/*
 * The verb that a thread is in. Each refusal is put on record under the verb's name, once: by the
 * daemon, by the code that knows its reason, or else here as the verb returns.
 */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

struct connection;

struct verb {
    const char *name;        /* NULL outside a verb */
    int error;               /* what it is about to fail with, as a negative errno, or 0 */
    bool recorded;           /* a refusal of it is on record already */
    struct context *context; /* one that it has called the daemon on, or NULL */
    char reason[256];        /* or "" */
};

extern _Thread_local struct verb current_verb;

static inline void verb_begin(const char *name)
{
    current_verb.name = name;
    current_verb.error = 0;
    current_verb.recorded = false;
    current_verb.context = NULL;
    current_verb.reason[0] = '\0';
}

/* Keeps the reason for the record, and returns `error`. */
int verb_refuse(int error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns whether the verb fails with something that is a refusal, and not yet on record. */
bool verb_needs_record(void);

/* Records that over `connection`, or with NULL over a new one. `device` may be NULL. */
void verb_record(struct connection *connection, const char *device);
