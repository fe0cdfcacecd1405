/* Reads and writes JSON text. Jansson's own calls for that mishandle a failed allocation. */
#pragma once

#include <jansson.h>

/*
 * As json_loadb() with JSON_DECODE_ANY added to `flags`. Returns NULL with errno ENOMEM, or EINVAL
 * and the fault in `error`, which may be NULL.
 */
json_t *json_parse(const char *text, size_t length, size_t flags, json_error_t *error);

/* Returns the value on one line, to be freed. Unlike json_dumps(), it is whole or NULL. */
char *json_line(const json_t *value);
