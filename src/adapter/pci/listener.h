/* The socket at which vfio-user clients find the adapter. */
#pragma once

#include "loop/loop.h"

struct listener {
    /* Gets each new connection, which is then its own. */
    void (*arrived)(struct listener *listener, int fd);
    const char *path; /* NULL while closed */
    struct loop *loop;
    struct loop_watch watch;
};

/*
 * Listens at `path`, in place of a socket that nobody serves any more. Only the adapter's own user
 * may connect. Logs any failure, and returns 0 or a negative errno.
 */
int listener_open(struct listener *listener, struct loop *loop, const char *path);

/* Removes the socket. Harmless for a closed listener. */
void listener_close(struct listener *listener);
