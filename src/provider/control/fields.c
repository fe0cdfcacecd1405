/* Reads and writes the contract's numbers. Hosts are little-endian, so any width is a prefix. */
#include "control/fields.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

uint64_t field_number(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);

    if (json_is_string(value))
        return strtoull(json_string_value(value), NULL, 16);
    return json_is_true(value) ? 1 : (uint64_t)json_integer_value(value);
}

const char *field_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text ? text : "";
}

json_t *field_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

void fields_read(const json_t *object, const struct field *fields, size_t count, void *structure)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value = field_number(object, fields[i].name);

        if (json_object_get(object, fields[i].name))
            memcpy((char *)structure + fields[i].offset, &value, fields[i].size);
    }
}

size_t field_bytes(const json_t *object, const char *name, void *bytes, size_t room)
{
    const char *digits = field_text(object, name);
    size_t count = strspn(digits, "0123456789abcdefABCDEF") / 2;

    for (size_t i = 0; i < count && i < room; i++)
        ((uint8_t *)bytes)[i] =
            (uint8_t)strtoul((char[3]){digits[2 * i], digits[2 * i + 1]}, NULL, 16);
    return count;
}

json_t *field_add(json_t *object, const char *name, json_t *value)
{
    if (json_object_set_new(object, name, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}
