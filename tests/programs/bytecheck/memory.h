/* The kinds of memory that bytecheck can register. */
#ifndef BYTECHECK_MEMORY_H
#define BYTECHECK_MEMORY_H

#include <stddef.h>
#include <stdint.h>

/* The most that the kinds "stack" and "static" hold. */
#define FIXED_MEMORY_SIZE (4 << 20)

struct memory {
    uint8_t *bytes;
    size_t size;
    enum {
        MEMORY_FIXED,
        MEMORY_HEAP,
        MEMORY_MAPPED
    } origin;
};

/* Exits on failure. `stack` is FIXED_MEMORY_SIZE bytes in a caller's frame. */
struct memory memory_get(const char *kind, size_t size, uint8_t *stack);

void memory_put(const struct memory *memory);

#endif
