/* Hands librdmacm the events of a channel. */
#pragma once

#include "cm/channel.h"
#include "cm/responses.h"

/*
 * Takes the next event, waiting unless the descriptor is non-blocking. The caller holds the lock,
 * which is let go during a wait. Returns 0 or a negative errno.
 */
int cm_event_get(int fd, struct rdma_ucm_event_resp *event);
