/* Turns a trace into functions, files and lines. */
#pragma once

#include <jansson.h>

#include "board/board.h"

/* Returns an array of frames, the innermost first, with one for each inlined call too. */
json_t *symbols_describe(const struct board *board, const struct trace *trace);

/* Returns a string that is valid JSON, whatever the first `size` bytes of `text` are. */
json_t *safe_string(const char *text, size_t size);
