/* Formats, escapes and delivers log messages. */
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

enum {
    MESSAGE_MAX = 1024
};

static const char *const level_names[] = {
    [LOG_LEVEL_OFF] = "off",   [LOG_LEVEL_ERROR] = "error", [LOG_LEVEL_WARNING] = "warning",
    [LOG_LEVEL_INFO] = "info", [LOG_LEVEL_DEBUG] = "debug",
};

static const char *program_name = "rnic";
static _Atomic enum log_level threshold = LOG_LEVEL_OFF;
static log_sink *current_sink;

void log_open(const char *program, enum log_level level)
{
    program_name = program;
    log_set_level(level);
}

void log_set_level(enum log_level level)
{
    atomic_store_explicit(&threshold, level, memory_order_relaxed);
}

enum log_level log_get_level(void)
{
    return atomic_load_explicit(&threshold, memory_order_relaxed);
}

void log_set_sink(log_sink *sink)
{
    current_sink = sink;
}

const char *log_level_name(enum log_level level)
{
    return level_names[level];
}

int log_level_from_name(const char *name)
{
    for (size_t level = 0; level < ARRAY_SIZE(level_names); level++) {
        if (level_names[level] && !strcasecmp(name, level_names[level]))
            return (int)level;
    }
    return -EINVAL;
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level > log_get_level())
        return;
    int saved_errno = errno;
    char raw[MESSAGE_MAX], message[TEXT_ESCAPED_SIZE(MESSAGE_MAX)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    text_escape(message, sizeof(message), raw);
    if (current_sink)
        current_sink(level, message);
    else
        fprintf(stderr, "%s: %s\n", program_name, message);
    errno = saved_errno;
}
