/* The socket over which the two sides of bytecheck agree and keep in step. Failures exit. */
#ifndef BYTECHECK_PEER_H
#define BYTECHECK_PEER_H

#include <stddef.h>

#include "options.h"

/* Connects to the server, or waits for the client, and returns the socket. */
int peer_open(const struct options *options);

/* Limits every later wait on the socket. */
void peer_set_deadline(int peer, uint64_t seconds);

/* Sends `ours` and receives as many bytes into `theirs`, so neither side passes it alone. */
void peer_exchange(int peer, const void *ours, void *theirs, size_t length);

/* An exchange of nothing. */
void peer_barrier(int peer);

#endif
