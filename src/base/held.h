/*
 * A descriptor of ours inside someone else's program, which may close it and use its number again.
 * Ask for the number at each use. Nothing here locks, so a forked child may call it too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    /* Nothing tells poll() that its descriptor has been replaced, so it sleeps no longer. */
    HELD_POLL_MS = 1000
};

/* Zeroed, it holds nothing. Only held_adopt() writes it. */
struct held {
    int number;
    uint32_t generation;
    _Atomic uint32_t *latest; /* the number's generation, which each adoption and close advances */
};

/*
 * Takes over `fd`: a file that sends no SIGIO. Returns 0, or a
 * negative errno with `fd` closed. A negative `fd` is an errno, and is returned.
 */
int held_adopt(struct held *held, int fd);

/* Adopts a new blocking eventfd. */
int held_open_eventfd(struct held *held);

/* Whether it was given a descriptor, whatever has become of that. */
static inline bool held_is_set(const struct held *held)
{
    return held->latest;
}

/*
 * Returns the number if it still names our file, or else -EBADF, which system calls refuse and
 * poll() ignores. It makes one system call, and is no cancellation point.
 */
int held_fd(const struct held *held);

/* Closes it, if it is still ours. */
void held_close(const struct held *held);
