/* A count of packets that grows while they arrive and shrinks when they are lost. */
#pragma once

#include <stdint.h>

enum {
    ROCE_WINDOW_MIN = 4,
    ROCE_WINDOW_INITIAL = 32,
    ROCE_WINDOW_MAX = 256,
};

struct roce_window {
    uint32_t size;
    uint32_t threshold; /* below it the size doubles each round, above it grows by a step */
    uint32_t earned;    /* towards the next packet of growth, in 1/size */
    uint64_t quiet_until;
};

void roce_window_init(struct roce_window *window);

/* Records that `packets` arrived. */
void roce_window_grow(struct roce_window *window, uint32_t packets);

/* Records a loss. Those in the next `round` nanoseconds are taken for the same one. */
void roce_window_shrink(struct roce_window *window, uint64_t now, uint64_t round);
