/* The limits that a program is told: those that it can reach through one context. */
#pragma once

#include "rdma/context.h"

/* A shared device keeps the last eighth of each limit for users with under a 64th of it. */
#define RESERVE_DIVISOR 8
#define SHARE_DIVISOR 64

/* Sets `context->limits`: the device's capabilities, within its user's and its own bounds. */
void limits_offer(struct context *context);
