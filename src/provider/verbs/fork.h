/* Keeps a forked child away from its parent's queues, doorbells and connection. */
#pragma once

#include "verbs/verbs.h"

/* In a child, the context's shared memory will be private, its calls refused, and destroys idle. */
void fork_guard(struct context *context);

/* Harmless for a context that was never guarded. */
void fork_forget(struct context *context);
