/*
 * Explanations of failures, kept in the runtime folder so that they outlive the program and a
 * private daemon.
 *
 * EXPLAIN_FILE holds one JSON object a line, oldest first. When it grows past EXPLAIN_FILE_BYTES it
 * becomes EXPLAIN_OLDER_FILE. Only the daemon's user can read them. Each has "time" (microseconds
 * since 1970), "device", "pid", "uid", "command", "kind" ("completion", "modify", "refusal",
 * "connection" or "device"), "message", and where they apply "run", "qp" and "status" (such as
 * "IBV_WC_REM_ACCESS_ERR").
 */
#pragma once

#include "service/client.h"

#include <jansson.h>

#define EXPLAIN_FILE "explanations.jsonl"
#define EXPLAIN_OLDER_FILE "explanations.1.jsonl"
#define EXPLAIN_FILE_BYTES (1 << 20)

struct explanation {
    const char *kind;
    const char *device;
    const struct client_identity *owner;
    uint32_t qp;        /* or 0 */
    const char *status; /* or NULL */
    const char *message;
};

/* Keeps an explanation. One that cannot be written is logged instead. */
void explain_record(const struct explanation *explanation);

/* Returns an array of every record kept, oldest first, or NULL without memory. */
json_t *explain_read(void);

/* Adds every record to those of another runtime folder. */
void explain_copy_to(const char *folder);
