/* A blocking JSON-RPC connection to rnicd. Its owner makes one call at a time. */
#pragma once

#include <errno.h>
#include <jansson.h>
#include <stdbool.h>

#include "base/held.h"
#include "base/lines.h"
#include "base/linger.h"

struct connection {
    struct held socket;
    bool broken; /* every further call gives -EIO */
    json_int_t last_id;
    struct line_reader reader;
    struct linger_score score;
    const struct descriptors *enclosed; /* go with the next call, or NULL */
    void *reserve;                      /* memory to read the next reply with */
};

struct reply {
    json_t *result;
    struct descriptors fds;
};

/* Connects to the daemon. Returns 0 or a negative errno. */
int connection_open(struct connection *connection);

void connection_close(struct connection *connection);

/*
 * Calls `method`, taking over `params`; NULL there counts as a failed allocation. `reply` may be
 * NULL. Returns 0 with a reply to clear, or a negative errno: the daemon's, or -EIO if it is gone.
 */
int connection_call(struct connection *connection, const char *method, json_t *params,
                    struct reply *reply);

/*
 * Hands over the descriptor that the result calls `name`. Returns -EMFILE if it did not come, which
 * means that we or the daemon had no room for it, or -EPROTO if there is no such name.
 */
int reply_take_descriptor(struct reply *reply, const char *name);

/* Frees the result and closes the descriptors not taken. */
void reply_clear(struct reply *reply);

/* Declares a reply that is cleared when its block ends. */
#define SCOPED_REPLY(name) struct reply name __attribute__((cleanup(reply_clear))) = {0}

/* Whether `error` says that something ran out, here or in the daemon. */
static inline bool is_shortage(int error)
{
    return error == -EMFILE || error == -ENFILE || error == -ENOMEM || error == -ETOOMANYREFS;
}
