/* The one instance of the checker's record. */
#include "library/model.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

struct world world = {EMPTY_WORLD};

_Thread_local int world_depth;

void out_of_memory(void)
{
    fputs("rnicctl check: the checker is out of memory\n", stderr);
    abort();
}

void *must_allocate(size_t size)
{
    void *memory = malloc(size); /* calloc() passes by the thread's cache */

    if (!memory)
        out_of_memory();
    explicit_bzero(memory, size);
    return memory;
}

void must_add(struct map *map, uint64_t key, void *value)
{
    int error = map_add(map, key, value);

    if (error == -EEXIST) { /* the program released the old one in a way that we do not see */
        map_remove(map, key);
        error = map_add(map, key, value);
    }
    if (error)
        out_of_memory();
}

bool world_try_enter(void)
{
    uint64_t deadline = clock_now_ns() + 200 * NS_PER_MS;

    if (world_depth)
        return false;
    while (!lock_try(&world.lock)) {
        if (clock_now_ns() > deadline)
            return false;
        sched_yield();
    }
    world_depth++;
    return true;
}
