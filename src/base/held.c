/*
 * Tells our descriptors from those that have taken their numbers.
 *
 * Each carries a mark in its open file, which takes the cheapest system call to read. The mark says
 * only that a file is ours: the number's generation says whose.
 */
#include "base/held.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MARK = 33, /* for F_SETSIG: a signal that the C library keeps, so that no program picks it */
    BLOCK_NUMBERS = 1 << 15,
};

static _Atomic uint32_t *generation_of(int fd)
{
    static _Atomic uint32_t *_Atomic blocks[INT_MAX / BLOCK_NUMBERS + 1];
    _Atomic uint32_t *block = blocks[fd / BLOCK_NUMBERS];

    if (!block) {
        _Atomic uint32_t *added = calloc(BLOCK_NUMBERS, sizeof(*added));

        if (atomic_compare_exchange_strong(&blocks[fd / BLOCK_NUMBERS], &block, added))
            block = added;
        else
            free(added);
    }
    return block ? &block[fd % BLOCK_NUMBERS] : NULL;
}

int held_adopt(struct held *held, int fd)
{
    if (fd < 0)
        return fd;
    _Atomic uint32_t *latest = generation_of(fd);
    /* Before the mark, which an earlier holder of the number would take for its own. */
    uint32_t generation = latest ? ++*latest : 0;

    if (!latest || fcntl(fd, F_SETSIG, MARK) < 0) {
        int error = latest ? -errno : -ENOMEM;

        close(fd);
        return error;
    }
    *held = (struct held){fd, generation, latest};
    return 0;
}

int held_open_eventfd(struct held *held)
{
    int fd = eventfd(0, EFD_CLOEXEC);

    return held_adopt(held, fd < 0 ? -errno : fd);
}

int held_fd(const struct held *held)
{
    if (!held->latest)
        return -EBADF;
    bool ours = syscall(SYS_fcntl, held->number, F_GETSIG) == MARK;

    return ours && *held->latest == held->generation ? held->number : -EBADF;
}

void held_close(const struct held *held)
{
    uint32_t generation = held->generation;

    if (held_fd(held) >= 0 &&
        atomic_compare_exchange_strong(held->latest, &generation, generation + 1))
        close(held->number);
}
