/* Cuts a stream into lines, and gives each line its descriptors. */
#include "base/lines.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    FIRST_CAPACITY = 4096
};

static bool take_line(struct line_reader *reader, struct line *line)
{
    if (reader->scanned == reader->end)
        return false;
    char *newline = memchr(reader->buffer + reader->scanned, '\n', reader->end - reader->scanned);

    if (!newline) {
        reader->scanned = reader->end;
        return false;
    }
    *newline = '\0';
    line->text = reader->buffer + reader->start;
    line->length = (size_t)(newline - line->text);
    line->fds.count = 0;
    reader->start = reader->scanned = reader->start + line->length + 1;
    if (reader->fds.count && reader->fds_end <= reader->start) {
        line->fds = reader->fds;
        reader->fds.count = 0;
    }
    return true;
}

/* Moves the unfinished line to the front, and grows the buffer if that line fills it. */
static int make_room(struct line_reader *reader)
{
    size_t held = reader->end - reader->start;

    if (held > reader->limit)
        return -EMSGSIZE;
    if (reader->start) {
        memmove(reader->buffer, reader->buffer + reader->start, held);
        reader->fds_end -= MIN(reader->fds_end, reader->start);
        reader->start = 0;
        reader->scanned = reader->end = held;
    }
    if (held < reader->capacity)
        return 0;
    size_t capacity = MIN(MAX(held * 2, FIRST_CAPACITY), reader->limit + 1);
    char *buffer = realloc(reader->buffer, capacity);

    if (!buffer)
        return -ENOMEM;
    reader->buffer = buffer;
    reader->capacity = capacity;
    return 0;
}

int line_read(struct line_reader *reader, int socket, struct line *line)
{
    while (!take_line(reader, line)) {
        int error = make_room(reader);

        if (error)
            return error;
        /* While the unfinished line has descriptors, stop at its end: the next may have too. */
        size_t held_fds = reader->fds.count;
        size_t room = reader->capacity - reader->end;
        char *free_space = reader->buffer + reader->end;

        if (held_fds) {
            ssize_t seen = recv(socket, free_space, room, MSG_PEEK | MSG_DONTWAIT);
            const char *newline = seen > 0 ? memchr(free_space, '\n', (size_t)seen) : NULL;

            if (seen < 0)
                return -errno;
            room = newline ? (size_t)(newline - free_space) + 1 : MAX((size_t)seen, 1);
        }
        ssize_t received = descriptors_receive(socket, free_space, room, &reader->fds);

        if (received <= 0)
            return received ? (int)received : -ECONNRESET;
        reader->end += (size_t)received;
        if (reader->fds.count > held_fds)
            reader->fds_end = reader->end;
    }
    return 0;
}

static int wait_for(int socket, short events, uint64_t deadline_ns)
{
    struct pollfd watch = {.fd = socket, .events = events};
    int timeout = clock_ms_until(deadline_ns);

    if (!timeout)
        return -ETIMEDOUT;
    return poll(&watch, 1, timeout) < 0 && errno != EINTR ? -errno : 0;
}

int line_read_until(struct line_reader *reader, int socket, struct line *line, uint64_t deadline_ns)
{
    for (;;) {
        int error = line_read(reader, socket, line);

        if (error != -EAGAIN)
            return error;
        error = wait_for(socket, POLLIN, deadline_ns);
        if (error)
            return error;
    }
}

void line_reader_clear(struct line_reader *reader)
{
    free(reader->buffer);
    descriptors_close(&reader->fds);
    *reader = (struct line_reader){.limit = reader->limit};
}

int line_write_until(int socket, const char *text, const struct descriptors *fds,
                     uint64_t deadline_ns)
{
    size_t length = strlen(text);

    for (size_t done = 0; done <= length;) {
        struct iovec parts[] = {{(char *)text + done, length - done}, {"\n", 1}};
        ssize_t sent = descriptors_send(socket, parts, ARRAY_SIZE(parts), done ? NULL : fds);

        if (sent == -EAGAIN)
            sent = wait_for(socket, POLLOUT, deadline_ns);
        if (sent < 0)
            return (int)sent;
        done += (size_t)sent;
    }
    return 0;
}
