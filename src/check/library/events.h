/* Follows the events that the program has taken and not yet acknowledged. */
#pragma once

#include "library/model.h"

/* Reports those for which an object's destruction would wait for ever, and acknowledges them. */
void events_before_destroy(void *handle);

/* Reports those of a context that is closed, or left at exit. Under the lock. */
void events_at_end(struct context *context);
