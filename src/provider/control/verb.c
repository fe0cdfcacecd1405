/* Tells the daemon of a refusal that it has not seen. */
#include "control/verb.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "control/connection.h"

_Thread_local struct verb current_verb;

int verb_refuse(int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(current_verb.reason, sizeof(current_verb.reason), format, arguments);
    va_end(arguments);
    log_warning("%s", current_verb.reason);
    return current_verb.error = error;
}

/* The first two only ask for another try, and with the others there is no daemon to tell. */
bool verb_needs_record(void)
{
    int error = current_verb.error;

    return error && !current_verb.recorded && error != -EAGAIN && error != -EINTR &&
           error != -EIO && error != -ETIMEDOUT;
}

static const char *usual_reason(int error)
{
    switch (-error) {
    case EOPNOTSUPP:
        return "the device does not offer this";
    case EPERM:
        return "the context is closed, or is the parent process's";
    case EINVAL:
        return "an argument is not one that the device has";
    case EBUSY:
        return "other objects still use it";
    default:
        return strerror(-error);
    }
}

void verb_record(struct connection *connection, const char *device)
{
    const char *reason =
        *current_verb.reason ? current_verb.reason : usual_reason(current_verb.error);
    char escaped[TEXT_ESCAPED_SIZE(sizeof(current_verb.reason))];
    struct connection own;
    int saved = errno;

    text_escape(escaped, sizeof(escaped), reason);
    current_verb.recorded = true;
    if (connection || connection_open(&own) == 0) {
        connection_call(connection ? connection : &own, "explain.report",
                        json_pack("{si ss ss*}", "errno", -current_verb.error, "reason", escaped,
                                  "device", device),
                        NULL);
        if (!connection)
            connection_close(&own);
    }
    errno = saved;
}
