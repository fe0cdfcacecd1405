/* Makes other people's bytes safe to put in JSON, a log or a terminal. */
#pragma once

#include <stddef.h>

/*
 * Copies `text` into `out` as valid UTF-8 with no control character. Each byte of a control
 * character, of a bidirectional override or of an invalid sequence becomes \xNN. What does not fit
 * in `size` bytes (1 or more) is cut at a character. Escaping twice changes nothing. Returns `out`.
 */
char *text_escape(char *out, size_t size, const char *text);

/* The buffer size that never cuts `length` bytes of text. */
#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)
