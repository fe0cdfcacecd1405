/* One-line messages for people, by level. */
#pragma once

#include "base/macros.h"

/* The values are syslog's priorities. */
enum log_level {
    LOG_LEVEL_OFF = 0,
    LOG_LEVEL_ERROR = 3,
    LOG_LEVEL_WARNING = 4,
    LOG_LEVEL_INFO = 6,
    LOG_LEVEL_DEBUG = 7,
};

/* Receives each message that passes the level: escaped, and with no newline. */
typedef void log_sink(enum log_level level, const char *message);

/* Names the program on each line and sets the level. Until this is called nothing is written. */
void log_open(const char *program, enum log_level level);

void log_set_level(enum log_level level);
enum log_level log_get_level(void);

/* Sends messages to `sink`, or with NULL to standard error again. */
void log_set_sink(log_sink *sink);

const char *log_level_name(enum log_level level);

/* The level with this name, in any letter case, or -EINVAL. */
int log_level_from_name(const char *name);

/* Arguments may hold anyone's text: the whole message is escaped. Leaves errno alone. */
void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
