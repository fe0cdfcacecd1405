/* Reads the value of each kind of argument. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "grammar/grammar.h"

static json_t *parse_count(const char *text, int (*parse)(const char *, uint64_t *))
{
    uint64_t count;

    return parse(text, &count) || count > INT64_MAX ? NULL : json_integer((json_int_t)count);
}

/* Reads a number and the unit after it. */
static bool parse_real(const char *text, double *number, const char **unit)
{
    char *end;

    *number = strtod(text, &end);
    *unit = end + strspn(end, " ");
    return end != text && *number >= 0;
}

static json_t *parse_seconds(const char *text)
{
    const char *unit;
    double seconds;

    if (!parse_real(text, &seconds, &unit))
        return NULL;
    if (word_is("ms", unit))
        seconds /= 1e3;
    else if (word_is("us", unit))
        seconds /= 1e6;
    else if (*unit && !word_is("s", unit))
        return NULL;
    return seconds > 0 && seconds <= 86400 ? json_real(seconds) : NULL;
}

static json_t *parse_share(const char *text)
{
    const char *unit;
    double share;

    if (!parse_real(text, &share, &unit))
        return NULL;
    if (!strcmp(unit, "%"))
        share /= 100;
    else if (*unit || share >= 1) /* a bare 1 may mean 1% or all */
        return NULL;
    return share <= 1 ? json_real(share) : NULL;
}

/* iproute2 names a link DEVICE/PORT, and each device has the one port. */
static json_t *parse_device(const char *text)
{
    size_t length = strlen(text);

    return json_stringn(text, length > 2 && !strcmp(text + length - 2, "/1") ? length - 2 : length);
}

json_t *value_parse(const struct argument *argument, const char *text, struct complaint *complaint)
{
    const char *name = argument->keyword ? argument->keyword : argument->value_name;
    const char *wanted = "valid UTF-8";
    json_t *value;

    if (argument->kind == VALUE_CHOICE || (argument->choices && isalpha((unsigned char)*text))) {
        int index = word_choose(argument->choices, text, argument->param, complaint);

        return index < 0 ? NULL : json_string(argument->choices[index]);
    }
    switch (argument->kind) {
    case VALUE_COUNT:
        wanted = "a whole number";
        value = parse_count(text, quantity_parse_count);
        break;
    case VALUE_SIZE:
        wanted = "a size, such as 4096, 4K or 2M";
        value = parse_count(text, quantity_parse_size);
        break;
    case VALUE_SECONDS:
        wanted = "a time of up to a day, such as 2, 0.5 or 100ms";
        value = parse_seconds(text);
        break;
    case VALUE_SHARE:
        wanted = "a percentage up to 100%, or a fraction below 1, such as 1% or 0.01";
        value = parse_share(text);
        break;
    case VALUE_FILE:
        value = json_string_nocheck(text); /* a file's name is any bytes */
        break;
    default:
        value = argument->kind == VALUE_DEVICE ? parse_device(text) : json_string(text);
    }
    if (!value)
        snprintf(complaint->text, sizeof(complaint->text), "%s is '%.64s', and must be %s", name,
                 text, wanted);
    return value;
}
