/* The memory of a ring or a region: a run of this process's bytes, or a guest's scattered pages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lease;

struct memory {
    void *base;
    /*
     * NULL if `base` is the first byte. Otherwise it finds the byte at `offset`, and cuts `*length`
     * to those that follow it there; or returns NULL if that access is not mapped.
     */
    uint8_t *(*locate)(void *base, uint64_t offset, uint64_t *length, bool writing);
    /* With no `locate`: which bytes are still the region's. NULL for whatever is at its addresses.
     */
    struct lease *lease;
};

/* With no `locate`. An implicit on-demand region starts at NULL, to which C adds nothing. */
static inline uint8_t *memory_address(const struct memory *memory, uint64_t offset)
{
    return (uint8_t *)((uintptr_t)memory->base + offset); // NOLINT(performance-no-int-to-ptr)
}

/* For rings: a pointer to bytes that lie together and can be written, or NULL. Do not keep it. */
static inline void *memory_pointer(const struct memory *memory, uint64_t offset, uint64_t length)
{
    if (!memory->locate)
        return memory_address(memory, offset);
    uint64_t found = length;
    uint8_t *bytes = memory->locate(memory->base, offset, &found, true);

    return found == length ? bytes : NULL;
}

enum memory_access {
    MEMORY_READ,
    MEMORY_WRITE,
    MEMORY_WRITE_LAST, /* of a message: the last aligned word becomes visible after all before it */
};

/* This and the next return false, and raise no signal, if any of the memory has gone. */
bool memory_copy(const struct memory *memory, uint64_t offset, void *buffer, size_t length,
                 enum memory_access access);

/* Adds `operand` to a word, or with `compare` stores it if the word is that. */
bool memory_update(const struct memory *memory, uint64_t offset, uint64_t operand,
                   const uint64_t *compare, uint64_t *original);

/* Why one of those failed: ESTALE if bytes were unmapped while registered, and otherwise EFAULT. */
int memory_failure(const struct memory *memory, uint64_t offset, size_t length);
