/* Words the sentence that goes with an error. */
#include "explain/refusal.h"

#include <stdarg.h>
#include <stdio.h>

void refusal_set(struct refusal *why, const char *format, ...)
{
    struct refusal worded;
    va_list arguments;

    if (!why)
        return;
    va_start(arguments, format);
    vsnprintf(worded.text, sizeof(worded.text), format, arguments);
    va_end(arguments);
    *why = worded;
}
