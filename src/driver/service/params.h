/*
 * Checked reading of a call's named parameters.
 *
 * A reader that meets a missing, mistyped or out-of-range value remembers the first such mistake
 * and returns zero, so a handler reads everything and then asks once:
 *
 *     struct params params = call_params(call);
 *     uint32_t pd = param_u32(params, "pd");
 *     uint64_t length = param_u64(params, "length");
 *     if (call_refuse_bad_params(call))
 *         return;
 *
 * Any number may be a JSON integer or a hex string such as "0x1f".
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct call;

/* A view of one JSON object among the parameters, valid until the call is answered. */
struct params {
    struct call *call;
    json_t *object;
};

/* Returns the top-level parameters; an empty object if the request had none. */
struct params call_params(struct call *call);

/* If any reader met a mistake, refuses the call with EINVAL, naming it, and returns true. */
bool call_refuse_bad_params(struct call *call);

/* Returns whether a parameter is present and not null. */
bool param_present(struct params params, const char *name);

/* Each reads a required parameter. */
uint64_t param_range(struct params params, const char *name, uint64_t min, uint64_t max);
uint8_t param_u8(struct params params, const char *name);
uint16_t param_u16(struct params params, const char *name);
uint32_t param_u32(struct params params, const char *name);
uint64_t param_u64(struct params params, const char *name);
const char *param_string(struct params params, const char *name); /* "" after a mistake */
struct params param_object(struct params params, const char *name);

/* Reads at most `capacity` bytes written as hex digits, and returns how many. */
size_t param_bytes_up_to(struct params params, const char *name, void *bytes, size_t capacity);

/* Reads one of the words in a list that ends with NULL, and returns its index. */
unsigned int param_choice(struct params params, const char *name, const char *const *words);

/* Each reads an optional parameter. */
uint32_t param_u32_or(struct params params, const char *name, uint32_t absent);
uint64_t param_u64_or(struct params params, const char *name, uint64_t absent);
const char *param_string_or(struct params params, const char *name, const char *absent);
bool param_flag(struct params params, const char *name); /* false when absent */

/* Records a mistake that the handler found itself: "parameter 'NAME' " and then the sentence. */
void param_reject(struct params params, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
