/* A large sparse file of queues, of which a process maps only the parts in use. */
#pragma once

#include <stdint.h>

/* All zeros has nothing mapped. */
struct arena {
    struct arena_window *_Atomic windows; /* newest first */
};

/*
 * The address of `length` bytes at `offset` of the file, which stays good until arena_clear().
 * NULL sets errno. Calls take turns.
 */
void *arena_reach(struct arena *arena, int fd, uint64_t offset, uint64_t length);

/* Puts private zeros at every such address, for a forked child. */
void arena_disown(struct arena *arena);

void arena_clear(struct arena *arena);
