/* Builds the socket's forms of numbers, bytes and other people's text. */
#include "service/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

json_t *json_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

json_t *json_bytes(const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *in = bytes;
    char *text = malloc(2 * size + 1);

    if (!text)
        return NULL;
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[in[i] >> 4];
        text[2 * i + 1] = digits[in[i] & 0xf];
    }
    json_t *string = json_stringn_nocheck(text, 2 * size);

    free(text);
    return string;
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    size_t size = TEXT_ESCAPED_SIZE(strlen(text));
    char *escaped = malloc(size);
    json_t *string = escaped ? json_string(text_escape(escaped, size, text)) : NULL;

    free(escaped);
    return string;
}

json_t *json_appended(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_int_t json_time_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (json_int_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}
