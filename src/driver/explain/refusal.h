/* The sentence that goes with an error, on its way to whoever asked. */
#pragma once

#include "base/macros.h"

#include <errno.h>

/* In lower case, with no full stop. */
struct refusal {
    char text[384];
};

/* Words a refusal, unless `why` is NULL. The arguments may include `why->text`. */
void refusal_set(struct refusal *why, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same, with the value `error`: `return refuse(why, -EINVAL, "...", ...)`. */
#define refuse(why, error, ...) (refusal_set(why, __VA_ARGS__), (error))

#define refuse_no_memory(why) refuse(why, -ENOMEM, "the daemon is out of memory")
