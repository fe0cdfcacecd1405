/* Escapes whatever is not printable UTF-8, whatever the process's locale is. */
#include "base/text.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

/* UTF-8 sorts as its code points do, so a range of characters is a range of bytes. */
static bool is_refused(const char *at)
{
    static const char *const ranges[][2] = {
        {"\x01", "\x1f"},                 /* controls */
        {"\x7f", "\xc2\x9f"},             /* U+007F to U+009F: more of them */
        {"\xe2\x80\xa8", "\xe2\x80\xae"}, /* U+2028 to U+202E: separators and overrides */
        {"\xe2\x81\xa6", "\xe2\x81\xa9"}, /* U+2066 to U+2069: bidirectional isolates */
    };

    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (strcmp(at, ranges[i][0]) >= 0 && strncmp(at, ranges[i][1], strlen(ranges[i][1])) <= 0)
            return true;
    return false;
}

/* The length of the printable character at `at`, or 0. Without memory only ASCII is printable. */
static size_t printable_length(const char *at)
{
    if (is_refused(at))
        return 0;
    if ((unsigned char)*at < 0x80)
        return 1;
    /* Jansson takes nothing but valid UTF-8, and unlike the C library it needs no locale. */
    for (size_t length = 2; length <= strnlen(at, 4); length++) {
        json_t *valid = json_stringn(at, length);

        if (valid) {
            json_decref(valid);
            return length;
        }
    }
    return 0;
}

char *text_escape(char *out, size_t size, const char *text)
{
    const char *at = text;
    size_t used = 0;

    while (*at) {
        size_t length = printable_length(at);
        size_t needed = length ? length : strlen("\\xNN");

        if (needed >= size - used)
            break;
        if (length)
            memcpy(out + used, at, length);
        else
            snprintf(out + used, size - used, "\\x%02x", (unsigned char)*at);
        used += needed;
        at += length ? length : 1;
    }
    out[used] = '\0';
    return out;
}
