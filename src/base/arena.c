/* Maps windows that grow with their offset: a few hundred cover any file, and little is spare. */
#include "base/arena.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/macros.h"

enum {
    WINDOW_MIN_BYTES = 256 << 10,
    WINDOWS_A_DOUBLING = 8,
};

struct arena_window {
    struct arena_window *next;
    uint64_t offset, length;
    char *bytes;
};

static struct arena_window *add_window(struct arena *arena, int fd, uint64_t offset,
                                       uint64_t length)
{
    uint64_t step =
        MAX(round_up_to_power_of_two(offset + 1) / 2 / WINDOWS_A_DOUBLING, WINDOW_MIN_BYTES);
    uint64_t start = align_down(offset, step), size = align_up(offset + length, step) - start;
    struct arena_window *window = malloc(sizeof(*window));
    void *bytes = window ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd,
                                (off_t)start)
                         : MAP_FAILED;

    if (bytes == MAP_FAILED) {
        free(window);
        return NULL;
    }
    madvise(bytes, size, MADV_DONTDUMP); /* a core file would fill in every sparse page */
    *window = (struct arena_window){arena->windows, start, size, bytes};
    arena->windows = window;
    return window;
}

void *arena_reach(struct arena *arena, int fd, uint64_t offset, uint64_t length)
{
    struct arena_window *window = arena->windows;

    while (window && !range_contains(window->offset, window->length, offset, length))
        window = window->next;
    if (!window)
        window = add_window(arena, fd, offset, length);
    return window ? window->bytes + (offset - window->offset) : NULL;
}

void arena_disown(struct arena *arena)
{
    for (struct arena_window *window = arena->windows; window; window = window->next)
        (void)mmap(window->bytes, window->length, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
}

void arena_clear(struct arena *arena)
{
    for (struct arena_window *window; (window = arena->windows); free(window)) {
        arena->windows = window->next;
        munmap(window->bytes, window->length);
    }
}
