/*
 * Keeps Jansson from going on after a failed allocation.
 *
 * Its lexer collects each token in one buffer, which doubles as needed and never shrinks. If that
 * fails, lex_save() drops the byte unnoticed: the value is wrong, an assertion fails, or the search
 * for a string's closing quote overruns the heap. So the lexer is given ["    ",TEXT]. The blanks
 * grow the buffer until any token of TEXT fits, and if that failed the input ends before their
 * closing quote. Jansson's allocator is left alone, since it may be the program's.
 */
#include "base/json.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum {
    LEXER_SLACK = 32 /* bytes, for what it reads past a token */
};

struct piece {
    const char *bytes; /* NULL for blanks */
    size_t length;
};

static size_t feed(void *buffer, size_t size, void *arg)
{
    struct piece **next = arg;
    struct piece *piece = *next;

    size = errno == ENOMEM ? 0 : MIN(size, piece->length);
    if (piece->bytes) {
        memcpy(buffer, piece->bytes, size);
        piece->bytes += size;
    } else {
        memset(buffer, ' ', size);
    }
    piece->length -= size;
    if (size && !piece->length)
        ++*next;
    return size;
}

/* No token reaches across a quote that follows no backslash. */
static size_t longest_token(const char *text, size_t length)
{
    size_t longest = 0, start = 0;

    for (size_t at = 1; at < length; at++) {
        if (text[at] == '"' && text[at - 1] != '\\') {
            longest = MAX(longest, at + 1 - start);
            start = at;
        }
    }
    return MAX(longest, length - start);
}

json_t *json_parse(const char *text, size_t length, size_t flags, json_error_t *error)
{
    /* The buffer doubles just before the last blank, so the closing quote has room. */
    size_t blanks = round_up_to_power_of_two(longest_token(text, length) + LEXER_SLACK) / 2;
    struct piece pieces[] = {{"[\"", 2}, {NULL, blanks}, {"\",", 2}, {text, length}, {"]", 1}, {0}};
    struct piece *next = pieces;

    errno = 0;
    json_t *both = json_load_callback(feed, &next, flags, error);
    json_t *value = json_array_size(both) == 2 ? json_incref(json_array_get(both, 1)) : NULL;
    int reason = errno == ENOMEM ? ENOMEM : EINVAL;

    if (!value && error) {
        error->position -= (int)blanks + 4;
        if (error->position > (int)length) {
            error->position = (int)length;
            snprintf(error->text, sizeof(error->text), "one whole value expected");
        }
    }
    json_decref(both);
    errno = reason;
    return value;
}

struct growing_text {
    char *bytes; /* NULL once memory has run out, since jansson may carry on after a failure */
    size_t length, capacity;
};

static int append(const char *bytes, size_t size, void *arg)
{
    struct growing_text *text = arg;

    if (text->bytes && text->length + size >= text->capacity) {
        text->capacity = 2 * (text->length + size);
        char *larger = realloc(text->bytes, text->capacity);

        if (!larger)
            free(text->bytes);
        text->bytes = larger;
    }
    if (!text->bytes)
        return -1;
    *(char *)mempcpy(text->bytes + text->length, bytes, size) = '\0';
    text->length += size;
    return 0;
}

char *json_line(const json_t *value)
{
    enum {
        USUAL_LENGTH = 1000
    };
    struct growing_text text = {malloc(USUAL_LENGTH), 0, USUAL_LENGTH};

    if (!json_dump_callback(value, append, &text,
                            JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)))
        return text.bytes;
    free(text.bytes);
    return NULL;
}
