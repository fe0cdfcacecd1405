/*
 * Reads and writes the plainest JSON several times faster than Jansson: objects, whole numbers,
 * booleans, and strings of printable ASCII that need no escape. That is all a verb sends or gets.
 * Anything else, and every fault, is left to Jansson.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Returns the value, or NULL if the text is not compact and plain or memory is short. */
json_t *json_plain_parse(const char *text, size_t length);

/* Writes the value and a null byte. Returns false if it is not plain or does not fit. */
bool json_plain_write(const json_t *value, char *out, size_t size);
