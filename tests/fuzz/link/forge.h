/* The end of a pair of rings that an untrusted process holds. */
#pragma once

#include "engine/link/ring.h"
#include "fuzz/adapter/scene.h"

/* Sends a frame that is `packet`, or a signal in its place, unless the input spoils it. */
void forge_frame(struct input *input, struct ring_end *end, struct roce_packet packet,
                 uint16_t addresses, struct route route);

/* Writes anything to the rings and their controls. */
void forge_anything(struct input *input, struct ring_end *end);
