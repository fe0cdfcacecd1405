/* Writes packets to a descriptor in pcap format, without ever waiting for its reader. */
#pragma once

#include "engine/wire/headers.h"
#include "loop/loop.h"

struct capture {
    struct loop *loop;
    void (*ended)(struct capture *capture); /* the reader has gone */
    struct loop_watch watch;                /* its descriptor is -1 when closed */
    struct agenda_task task;
    struct pcap_dumper *dumper; /* NULL once stopped, while the backlog drains */
    uint8_t *backlog;           /* a ring */
    uint64_t written, flushed;  /* free-running positions in it */
    uint64_t packets, dropped;
};

void capture_init(struct capture *capture, struct loop *loop, void (*ended)(struct capture *));

/* Takes `fd`, a pipe or socket, even on failure. Returns 0, -EBUSY, -EBADF or -ENOMEM. */
int capture_start(struct capture *capture, int fd);

/* Takes no more packets, and closes the descriptor once the reader has had the rest. */
void capture_stop(struct capture *capture);

/* Closes it at once. */
void capture_close(struct capture *capture);

/* Does nothing while the capture is off. */
void capture_packet(struct capture *capture, struct headers *headers, const uint8_t *packet,
                    size_t size);

static inline bool capture_is_on(const struct capture *capture)
{
    return capture->dumper;
}
