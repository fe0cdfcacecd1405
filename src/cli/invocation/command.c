/* What every command's handler uses: its arguments, and a way to fail. */
#include "invocation/command.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

struct global_options options;

const char *argument_text(const struct invocation *invocation, const char *param)
{
    return json_string_value(json_object_get(invocation->params, param));
}

bool argument_flag(const struct invocation *invocation, const char *param)
{
    return json_is_true(json_object_get(invocation->params, param));
}

double argument_number(const struct invocation *invocation, const char *param, double absent)
{
    const json_t *value = json_object_get(invocation->params, param);

    return json_is_number(value) ? json_number_value(value) : absent;
}

int fail(enum exit_status status, const char *format, ...)
{
    char raw[2048], sentence[TEXT_ESCAPED_SIZE(sizeof(raw))];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "rnicctl: %s\n", text_escape(sentence, sizeof(sentence), raw));
    return status;
}

enum exit_status status_for_error(int error)
{
    return error == -EPERM || error == -EACCES ? EXIT_NOT_PERMITTED : EXIT_FAILED;
}
