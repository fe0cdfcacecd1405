/* Sends and receives bytes on a Unix socket with descriptors alongside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/uio.h>

enum {
    DESCRIPTORS_MAX = 16 /* with one message */
};

/* Whoever keeps a received descriptor takes it with descriptors_take(). */
struct descriptors {
    int fd[DESCRIPTORS_MAX];
    size_t count;
};

/*
 * One sendmsg() that never blocks or raises SIGPIPE. `fds` may be NULL, and stays the caller's.
 * Returns the bytes sent, which the descriptors went with, or a negative errno.
 */
ssize_t descriptors_send(int socket, const struct iovec *parts, size_t part_count,
                         const struct descriptors *fds);

/*
 * One recvmsg() that never blocks. Descriptors are added to `fds`, close-on-exec. Returns the
 * bytes received, 0 at the end of the stream, or a negative errno: -ETOOMANYREFS if there were too
 * many descriptors for `fds`. Those that the process had no room for leave one entry, -EMFILE.
 */
ssize_t descriptors_receive(int socket, void *buffer, size_t size, struct descriptors *fds);

/* The same, but the message stays on the socket, with descriptors of its own. */
ssize_t descriptors_peek(int socket, void *buffer, size_t size, struct descriptors *fds);

/* Whether some were sent that the process had no room for. */
bool descriptors_lost(const struct descriptors *fds);

/* Hands over the descriptor at `index`, or returns -EBADF if there is none. */
int descriptors_take(struct descriptors *fds, size_t index);

/* Closes those not taken, and leaves the set empty. */
void descriptors_close(struct descriptors *fds);
