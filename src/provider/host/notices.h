/* The host's socket to the firmware. */
#pragma once

#include "host/host.h"

/* Takes `socket`, reads the welcome and maps what came with it. Returns 0 or a negative errno. */
int notices_open(struct host *host, int socket);

/* Under host_lock(): makes a queue pair's place in the status usable. False with no memory. */
bool notices_reach_status(struct host *host, uint32_t slot);

/* Harmless for a host that was never opened. */
void notices_close(struct host *host);

/* What the socket has no room for waits in a backlog. */
void notices_send(struct host *host, const struct notice *notice);

/* Returns whether the backlog is empty now. */
bool notices_flush(struct host *host);

/*
 * Gives the engines the links that have come. Returns false if the socket may stay readable, as it
 * does when the firmware has gone, or descriptors or memory are short: try again later.
 */
bool notices_receive(struct host *host);
