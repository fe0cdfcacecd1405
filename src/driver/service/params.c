/* Reads named parameters, and remembers the first mistake in the call. */
#include "service/params.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "service/request.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

struct params call_params(struct call *call)
{
    return (struct params){.call = call, .object = json_object_get(call->request, "params")};
}

bool call_refuse_bad_params(struct call *call)
{
    if (!call->mistake[0])
        return false;
    call_refuse(call, RPC_INVALID_PARAMS, -EINVAL, call->mistake);
    return true;
}

void param_reject(struct params params, const char *name, const char *format, ...)
{
    char *mistake = params.call->mistake;
    va_list arguments;

    if (mistake[0])
        return;
    size_t used = snprintf(mistake, sizeof(params.call->mistake), "parameter '%.64s' ", name);
    va_start(arguments, format);
    vsnprintf(mistake + used, sizeof(params.call->mistake) - used, format, arguments);
    va_end(arguments);
}

bool param_present(struct params params, const char *name)
{
    json_t *value = json_object_get(params.object, name);

    return value && !json_is_null(value);
}

static json_t *required(struct params params, const char *name)
{
    if (!param_present(params, name))
        param_reject(params, name, "is missing");
    return json_object_get(params.object, name);
}

static bool read_number(const json_t *value, uint64_t *number)
{
    const char *text = json_string_value(value);

    if (json_is_integer(value)) {
        *number = json_integer_value(value);
        return json_integer_value(value) >= 0;
    }
    if (!text || strncasecmp(text, "0x", 2) != 0 || !text[2] ||
        text[2 + strspn(text + 2, HEX_DIGITS)])
        return false;
    errno = 0;
    *number = strtoull(text, NULL, 16);
    return errno == 0;
}

uint64_t param_range(struct params params, const char *name, uint64_t min, uint64_t max)
{
    uint64_t number;

    if (!read_number(required(params, name), &number)) {
        param_reject(params, name, "must be a whole number from 0 up, or a string like \"0x1f\"");
        return 0;
    }
    if (number < min || number > max) {
        param_reject(params, name, "is %" PRIu64 ", and must be from %" PRIu64 " to %" PRIu64,
                     number, min, max);
        return 0;
    }
    return number;
}

uint8_t param_u8(struct params params, const char *name)
{
    return param_range(params, name, 0, UINT8_MAX);
}

uint16_t param_u16(struct params params, const char *name)
{
    return param_range(params, name, 0, UINT16_MAX);
}

uint32_t param_u32(struct params params, const char *name)
{
    return param_range(params, name, 0, UINT32_MAX);
}

uint64_t param_u64(struct params params, const char *name)
{
    return param_range(params, name, 0, UINT64_MAX);
}

const char *param_string(struct params params, const char *name)
{
    const char *text = json_string_value(required(params, name));

    if (!text)
        param_reject(params, name, "must be a string");
    return text ? text : "";
}

struct params param_object(struct params params, const char *name)
{
    json_t *object = required(params, name);

    if (!json_is_object(object))
        param_reject(params, name, "must be an object");
    return (struct params){.call = params.call, .object = object};
}

static uint8_t digit_value(unsigned char digit)
{
    return isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

size_t param_bytes_up_to(struct params params, const char *name, void *bytes, size_t capacity)
{
    const char *text = param_string(params, name);
    size_t digits = strlen(text);
    uint8_t *out = bytes;

    memset(bytes, 0, capacity);
    if (digits % 2 || strspn(text, HEX_DIGITS) != digits) {
        param_reject(params, name, "must be hex digits, two for each byte");
        return 0;
    }
    if (digits / 2 > capacity) {
        param_reject(params, name, "has %zu bytes, and the limit is %zu", digits / 2, capacity);
        return 0;
    }
    for (size_t i = 0; i < digits / 2; i++)
        out[i] = digit_value(text[2 * i]) << 4 | digit_value(text[2 * i + 1]);
    return digits / 2;
}

unsigned int param_choice(struct params params, const char *name, const char *const *words)
{
    const char *text = param_string(params, name);
    char list[128] = "";

    for (unsigned int i = 0; words[i]; i++)
        if (!strcasecmp(text, words[i]))
            return i;
    for (size_t i = 0, used = 0; words[i] && used < sizeof(list); i++)
        used += snprintf(list + used, sizeof(list) - used, "%s%s", i ? ", " : "", words[i]);
    param_reject(params, name, "must be one of: %s", list);
    return 0;
}

uint32_t param_u32_or(struct params params, const char *name, uint32_t absent)
{
    return param_present(params, name) ? param_u32(params, name) : absent;
}

uint64_t param_u64_or(struct params params, const char *name, uint64_t absent)
{
    return param_present(params, name) ? param_u64(params, name) : absent;
}

const char *param_string_or(struct params params, const char *name, const char *absent)
{
    return param_present(params, name) ? param_string(params, name) : absent;
}

bool param_flag(struct params params, const char *name)
{
    json_t *value = json_object_get(params.object, name);

    if (param_present(params, name) && !json_is_boolean(value))
        param_reject(params, name, "must be true or false");
    return json_is_true(value);
}
