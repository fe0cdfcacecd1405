/* Which regions may take flushes. */
#pragma once

#include "context/context.h"

/* Refuses the flush rights in `access` that this range cannot honour. 0 or a negative errno. */
int persistence_check(struct context *context, const void *address, size_t length, unsigned access);
