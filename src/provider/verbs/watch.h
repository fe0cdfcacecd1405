/*
 * Each context's watching thread. It sleeps on the daemon's and the firmware's sockets, and makes
 * the calls that a poller needs but must not wait for.
 */
#pragma once

#include "context/context.h"

/* Takes over `events_fd`, as held_adopt() does. Returns 0 or a negative errno. */
int watch_start(struct context *context, int events_fd);

void watch_stop(struct context *context);

/* Waits, briefly and with no lock, until the daemon has heard all that pollers have left for it. */
void watch_finish(struct context *context);
