/*
 * How long the adapter may wait for one user's pages, while everyone else waits for the adapter.
 *
 * Registration faults the pages in, so a wait is rare. It is the user's account and not the
 * client's, or a new connection would buy a new wait.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

#define PATIENCE_MOST_NS (250 * NS_PER_MS)
#define PATIENCE_LEAST_NS (10 * NS_PER_MS)
#define PATIENCE_REFILL_DIVISOR 100 /* a wait is forgotten after so many times its length */

uint64_t patience_left(uid_t user, uint64_t now_ns);
void patience_spend(uid_t user, uint64_t waited_ns, uint64_t now_ns);
