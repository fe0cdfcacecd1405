/* Each function takes a place in the text and returns the place after its part, or NULL. */
#include "base/json_plain.h"

#include <ctype.h>
#include <string.h>

enum {
    DEPTH_MAX = 4,
    KEY_MAX = 31,
    DIGITS_MAX = 18, /* any such number fits json_int_t */
};

static size_t plain_length(const char *at, const char *end)
{
    const char *start = at;

    while (at < end && *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    return (size_t)(at - start);
}

static const char *skip(const char *at, const char *end, const char *word)
{
    size_t length = strlen(word);

    return at && (size_t)(end - at) >= length && !memcmp(at, word, length) ? at + length : NULL;
}

static const char *read_number(const char *at, const char *end, json_t **value)
{
    const char *start = at;
    json_int_t number = 0;

    while (at < end && at - start < DIGITS_MAX && isdigit((unsigned char)*at))
        number = 10 * number + (*at++ - '0');
    if (at == start || (*start == '0' && at - start > 1))
        return NULL;
    *value = json_integer(number);
    return at;
}

static const char *read_value(const char *at, const char *end, int depth, json_t **value);

// NOLINTBEGIN(misc-no-recursion): no deeper than DEPTH_MAX

static const char *read_member(const char *at, const char *end, int depth, json_t *object)
{
    const char *key = skip(at, end, "\"");
    size_t length = key ? plain_length(key, end) : 0, members = json_object_size(object);
    json_t *value = NULL;
    char name[KEY_MAX + 1];

    if (!key || length > KEY_MAX || !(at = skip(key + length, end, "\":")))
        return NULL;
    at = read_value(at, end, depth, &value);
    *(char *)mempcpy(name, key, length) = '\0';
    json_object_set_new_nocheck(object, name, value);
    return json_object_size(object) > members ? at : NULL;
}

/* `*value` is the caller's whatever the outcome, and NULL if memory was short. */
static const char *read_value(const char *at, const char *end, int depth, json_t **value)
{
    const char *next;

    if ((next = skip(at, end, "\""))) {
        size_t length = plain_length(next, end);

        *value = json_stringn_nocheck(next, length);
        return skip(next + length, end, "\"");
    }
    if ((next = skip(at, end, "true")) || (next = skip(at, end, "false"))) {
        *value = json_boolean(*at == 't');
        return next;
    }
    if (!(next = skip(at, end, "{")))
        return read_number(at, end, value);
    if (depth == DEPTH_MAX || !(*value = json_object()))
        return NULL;
    if ((at = skip(next, end, "}")))
        return at;
    do
        at = read_member(next, end, depth + 1, *value);
    while ((next = skip(at, end, ",")));
    return skip(at, end, "}");
}

json_t *json_plain_parse(const char *text, size_t length)
{
    json_t *value = NULL;

    if (read_value(text, text + length, 0, &value) == text + length)
        return value;
    json_decref(value);
    return NULL;
}

static char *put(char *at, const char *end, const char *bytes, size_t length)
{
    return at && length <= (size_t)(end - at) ? mempcpy(at, bytes, length) : NULL;
}

static char *put_string(char *at, const char *end, const char *text, size_t length)
{
    if (plain_length(text, text + length) != length)
        return NULL;
    return put(put(put(at, end, "\"", 1), end, text, length), end, "\"", 1);
}

static char *put_number(char *at, const char *end, json_int_t number)
{
    char digits[DIGITS_MAX + 1];
    size_t first = sizeof(digits);

    if (number < 0)
        return NULL;
    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    return put(at, end, digits + first, sizeof(digits) - first);
}

static char *put_value(char *at, const char *end, int depth, const json_t *value)
{
    const char *key;
    size_t commas = 0;
    json_t *member;

    if (json_is_string(value))
        return put_string(at, end, json_string_value(value), json_string_length(value));
    if (json_is_integer(value))
        return put_number(at, end, json_integer_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? put(at, end, "true", 4) : put(at, end, "false", 5);
    if (!json_is_object(value) || depth == DEPTH_MAX)
        return NULL;
    at = put(at, end, "{", 1);
    json_object_foreach ((json_t *)value, key, member) {
        at = put(put_string(put(at, end, ",", commas), end, key, strlen(key)), end, ":", 1);
        if (!(at = put_value(at, end, depth + 1, member)))
            return NULL;
        commas = 1;
    }
    return put(at, end, "}", 1);
}

// NOLINTEND(misc-no-recursion)

bool json_plain_write(const json_t *value, char *out, size_t size)
{
    return put(put_value(out, out + size, 0, value), out + size, "", 1);
}
