/* Copies through a client's memory descriptor, in a process that can be given up if it blocks. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

struct proxy_job {
    int fd;
    bool writes;
    const struct iovec *ours;
    const struct iovec *theirs; /* file offsets; each is a whole number of ours */
    unsigned theirs_count;
};

/*
 * Returns the bytes moved or a negative errno. After -ETIMEDOUT, when the descriptor's owner has
 * used up memory/patience.h, the job moves nothing more.
 */
ssize_t proxy_copy(const struct proxy_job *job);
