/* Has a packet at an inlet wake the host, as a frame in a ring does. */
#pragma once

#include "host/host.h"

/* Under host_lock(): gives an engine the socket of a NOTICE_INLET, which may be a negative errno.
 */
void inlets_add(struct host *host, struct engine *engine, const struct notice *notice, int fd);

/* For an engine that rests: the next packet makes the host's `inlets` readable. */
void inlets_watch(struct host *host, struct engine *engine);

/* Takes what made it readable. Returns how many engines have packets, and puts them in `woken`. */
unsigned inlets_collect(struct host *host, struct engine *woken[CONTEXT_ENGINES]);
