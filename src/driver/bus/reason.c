/* The words for the latest failure on each thread. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bus/backend.h"

enum {
    REASON_SIZE = 640
};

static _Thread_local char latest[REASON_SIZE];

const char *bus_reason(void)
{
    return latest;
}

int bus_fail(int error, const char *format, ...)
{
    char text[REASON_SIZE]; /* an argument may be the reason so far */
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    memcpy(latest, text, strlen(text) + 1);
    return error;
}

int bus_fail_errno(const char *format, ...)
{
    int error = errno;
    char text[REASON_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    return bus_fail(-error, "%s: %s", text, strerror(error));
}
