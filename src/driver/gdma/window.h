/* The handshake in BAR0's shared-memory window, which starts and ends the hardware channel. */
#pragma once

#include "gdma/gdma.h"
#include "mana/registers.h"

/* Gives the function the bus addresses of the channel's rings, with vector 0 for its EQ. Waits. */
int window_establish(struct gdma *gdma, const uint64_t rings[MANA_WINDOW_RINGS],
                     struct refusal *why);

/* After success the function has let go of the rings. Waits. */
int window_destroy(struct gdma *gdma, struct refusal *why);
