/* The self-test's step for a function's raw Ethernet device. */
#pragma once

#include "loop.h"

/* Returns whether `loop->device` has such a device. */
bool has_ethernet(const struct loop *loop);

/* Sends a frame from the first port to itself, through raw queues. */
bool try_ethernet(struct loop *loop);
