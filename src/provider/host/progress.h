/* Who runs a context's engines, and when: the threads that poll, or else the progress thread. */
#pragma once

#include "host/host.h"

void progress_init(struct attention *attention);

/* Returns 0 or a negative errno. The thread ends at the first bell after the host has stopped. */
int progress_start(struct host *host);

/* Releases a lane, and makes sure that someone will finish what is left in it. */
void progress_leave(struct lane *lane);

/* The same after a send has been posted. */
void progress_leave_send(struct lane *lane);

/* For a poll that has found a CQ empty. Returns true if the CQ is worth another look. */
bool progress_poll(struct host *host, const struct queue *cq);

/* The program has armed a CQ, and may sleep from now on. */
void progress_arm(struct host *host, struct engine_cq *cq);

/*
 * The program is about to block until `eq` has been raised more often than `raised`. Runs the
 * engines for as long as that pays, and then leaves them to the progress thread.
 */
void progress_wait(struct host *host, struct hosted_eq *eq, unsigned raised);
