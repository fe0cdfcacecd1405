/*
 * The daemon socket's framing: one message a line, with descriptors alongside.
 *
 * A message that carries descriptors starts a sendmsg() of its own, and that call holds no later
 * message. The kernel ends a read where descriptors end, so the reader knows whose they are.
 */
#pragma once

#include <stdint.h>

#include "base/descriptors.h"

/* Zero it and set `limit` before the first use. */
struct line_reader {
    size_t limit; /* the longest line, in bytes */
    char *buffer;
    size_t capacity;
    size_t start, scanned, end; /* [start, end) is unread; [start, scanned) has no newline */
    struct descriptors fds;     /* of the line that holds the byte before `fds_end` */
    size_t fds_end;
};

struct line {
    char *text; /* no newline, NUL-terminated, valid until the reader's next call */
    size_t length;
    struct descriptors fds; /* the caller's to close */
};

/*
 * Gives the next line, reading the socket only if none is buffered, and never blocking. Returns 0,
 * -EAGAIN, -ECONNRESET at the end of the stream, -EMSGSIZE past the limit, or another errno. After
 * anything but 0 and -EAGAIN the stream is of no more use.
 */
int line_read(struct line_reader *reader, int socket, struct line *line);

/* As line_read(), but waits until `deadline_ns` on the monotonic clock, then gives -ETIMEDOUT. */
int line_read_until(struct line_reader *reader, int socket, struct line *line,
                    uint64_t deadline_ns);

/* Frees the buffer and closes unclaimed descriptors. */
void line_reader_clear(struct line_reader *reader);

/* Sends `text` and a newline, waiting for room until `deadline_ns`. `fds` may be NULL. */
int line_write_until(int socket, const char *text, const struct descriptors *fds,
                     uint64_t deadline_ns);
