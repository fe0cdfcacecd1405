/* JSON values in the forms that the socket promises. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/json.h"

/* Returns "0x1f": keys and addresses are strings, since JSON readers lose 64-bit numbers. */
json_t *json_hex(uint64_t value);

/* Returns a string of hex digits, two a byte. */
json_t *json_bytes(const void *bytes, size_t size);

/* Returns a string for any bytes: control codes and bad UTF-8 become \xNN. NULL gives null. */
json_t *json_text(const char *text);

/*
 * Appends a value, whose reference it drops, and returns the array. If either is NULL, or memory
 * runs out, it drops both and returns NULL, so that a list is never silently short.
 */
json_t *json_appended(json_t *array, json_t *value);

/* Returns the time as the socket gives it: microseconds since 1970. */
json_int_t json_time_now(void);
