/* Moves numbers between C structures and the JSON objects of the daemon's methods. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An integer member that has the same name in JSON. */
struct field {
    const char *name;
    uint16_t offset;
    uint8_t size;
};

#define FIELD(type, member)                                                                        \
    {                                                                                              \
#member, offsetof(type, member), sizeof(((type *)0)->member)                               \
    }

/* The integer or hex string under `name`; 0 if there is none. */
uint64_t field_number(const json_t *object, const char *name);

/* The string under `name`; "" if there is none. */
const char *field_text(const json_t *object, const char *name);

/* A new hex string, or NULL. */
json_t *field_hex(uint64_t value);

/* Sets each member of `structure` that `object` has. */
void fields_read(const json_t *object, const struct field *fields, size_t count, void *structure);

/* Decodes up to `room` bytes of the hex digits under `name`, and returns how many there are. */
size_t field_bytes(const json_t *object, const char *name, void *bytes, size_t room);

/* Takes over `value`. Returns `object`, or frees it and returns NULL if memory is short. */
json_t *field_add(json_t *object, const char *name, json_t *value);
