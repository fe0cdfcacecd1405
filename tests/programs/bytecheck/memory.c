/* The kinds of memory that bytecheck can register. */
#include "memory.h"

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

static const struct mapping {
    const char *kind;
    int flags;
    int advice;
} mappings[] = {
    {"anonymous", MAP_PRIVATE | MAP_ANONYMOUS, MADV_NOHUGEPAGE},
    {"shared", MAP_SHARED | MAP_ANONYMOUS, MADV_NORMAL},
    {"file", MAP_SHARED, MADV_NORMAL},
    {"private-file", MAP_PRIVATE, MADV_NORMAL},
    {"huge", MAP_PRIVATE | MAP_ANONYMOUS, MADV_HUGEPAGE},
    {"hugetlb", MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, MADV_NORMAL},
};

static struct memory map(const struct mapping *mapping, size_t size)
{
    FILE *file = tmpfile();

    size = (size + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
    if (!file || ftruncate(fileno(file), (off_t)size))
        err(1, "temporary file");

    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, mapping->flags,
                       mapping->flags & MAP_ANONYMOUS ? -1 : fileno(file), 0);

    if (bytes == MAP_FAILED || madvise(bytes, size, mapping->advice))
        err(1, "%s memory", mapping->kind);
    fclose(file);
    return (struct memory){bytes, size, MEMORY_MAPPED};
}

struct memory memory_get(const char *kind, size_t size, uint8_t *stack)
{
    static uint8_t fixed[FIXED_MEMORY_SIZE];
    bool on_stack = !strcmp(kind, "stack");

    if (on_stack || !strcmp(kind, "static")) {
        if (size > FIXED_MEMORY_SIZE)
            errx(2, "%s memory holds %d bytes, not %zu", kind, FIXED_MEMORY_SIZE, size);
        return (struct memory){on_stack ? stack : fixed, size, MEMORY_FIXED};
    }
    if (!strcmp(kind, "heap")) {
        uint8_t *bytes = malloc(size);

        if (!bytes)
            err(1, "heap memory");
        return (struct memory){bytes, size, MEMORY_HEAP};
    }
    for (size_t i = 0; i < sizeof(mappings) / sizeof(mappings[0]); i++) {
        if (!strcmp(kind, mappings[i].kind))
            return map(&mappings[i], size);
    }
    errx(2, "unknown kind of memory '%s'", kind);
}

void memory_put(const struct memory *memory)
{
    if (memory->origin == MEMORY_HEAP)
        free(memory->bytes);
    else if (memory->origin == MEMORY_MAPPED)
        munmap(memory->bytes, memory->size);
}
