/* Makes an eventfd readable while a queue of events is not empty. */
#pragma once

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/held.h"
#include "base/macros.h"

/* These two run under locks or in a poll, so they avoid the C library's cancellation points. */

static inline void readiness_set(const struct held *eventfd)
{
    static const uint64_t one = 1;

    syscall(SYS_write, held_fd(eventfd), &one, sizeof(one));
}

/* Never blocks, whatever the descriptor's mode. Returns the eventfd's count. */
static inline uint64_t readiness_clear(const struct held *eventfd)
{
    uint64_t count = 0;
    struct iovec part = {&count, sizeof(count)};

    syscall(SYS_preadv2, held_fd(eventfd), &part, 1L, -1L, -1L, RWF_NOWAIT);
    return count;
}

/*
 * Waits as a read of the kernel's descriptor would: O_NONBLOCK, signals and cancellation all apply.
 * Returns the eventfd's count and leaves it clear, or 0 with errno set.
 */
static inline uint64_t readiness_wait(const struct held *eventfd)
{
    uint64_t count;

    return read(held_fd(eventfd), &count, sizeof(count)) == sizeof(count) ? count : 0;
}
