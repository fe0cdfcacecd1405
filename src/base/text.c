/* Escapes whatever is not printable UTF-8, whatever the process's locale is. */
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static bool is_printable(uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } refused[] = {
        {0x00, 0x1f},     {0x7f, 0x9f},     /* controls */
        {0x2028, 0x202e}, {0x2066, 0x2069}, /* line separators and bidirectional overrides */
        {0xd800, 0xdfff}, {0x110000, UINT32_MAX},
    };

    for (size_t i = 0; i < sizeof(refused) / sizeof(refused[0]); i++) {
        if (code >= refused[i].first && code <= refused[i].last)
            return false;
    }
    return true;
}

/* The length of the printable character at `at`, or 0 if there is none. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};

    if (at[0] < 0x80)
        return is_printable(at[0]);
    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return 0;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    uint32_t code = at[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    return code >= least[length] && is_printable(code) ? length : 0;
}

char *text_escape(char *out, size_t size, const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    size_t used = 0;

    while (*at) {
        size_t length = printable_length(at);
        size_t needed = length ? length : strlen("\\xNN");

        if (needed >= size - used)
            break;
        if (length)
            memcpy(out + used, at, length);
        else
            snprintf(out + used, size - used, "\\x%02x", *at);
        used += needed;
        at += length ? length : 1;
    }
    out[used] = '\0';
    return out;
}
