/* Reads whole numbers and sizes. */
#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static int parse_prefix(const char *text, uint64_t *number, const char **rest)
{
    char *end;

    text = skip_blanks(text);
    if (!isdigit((unsigned char)*text))
        return -EINVAL;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    *rest = skip_blanks(end);
    return errno ? -ERANGE : 0;
}

int quantity_parse_count(const char *text, uint64_t *count)
{
    int error = parse_prefix(text, count, &text);

    return error ? error : *text ? -EINVAL : 0;
}

int quantity_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "kmgt";
    int error = parse_prefix(text, bytes, &text);

    if (error)
        return error;
    const char *unit = *text ? strchr(units, tolower((unsigned char)*text)) : NULL;
    unsigned int shift = unit ? 10 * (unit - units + 1) : 0;

    if (unit)
        text += strncasecmp(text + 1, "ib", 2) ? 1 : 2;
    text += tolower((unsigned char)*text) == 'b';
    if (*skip_blanks(text))
        return -EINVAL;
    if (*bytes > UINT64_MAX >> shift)
        return -ERANGE;
    *bytes <<= shift;
    return 0;
}
