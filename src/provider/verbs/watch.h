/*
 * Each context's watching thread. It sleeps on the daemon's and the firmware's sockets, and makes
 * the calls that a poller needs but must not wait for.
 */
#pragma once

#include "verbs/context.h"

/* Takes over `events_fd`, as held_adopt() does. Returns 0 or a negative errno. */
int watch_start(struct context *context, int events_fd);

void watch_stop(struct context *context);

/* Has a native queue pair that reported an error moved to the error state. */
void watch_fail_qp(struct qp *qp);

/* Takes back watch_fail_qp(), and returns whether it was still to be done. */
bool watch_forget_qp(struct qp *qp);

/* Has the daemon count and log a CQE that cannot be. */
void watch_report_entry(struct context *context, uint32_t cq_id, const uint32_t *entry,
                        const char *why);

/* Waits, briefly and with no lock, until the daemon has heard all that pollers have left for it. */
void watch_finish(struct context *context);
