/* Additive increase and multiplicative decrease of a window of packets. */
#include "engine/transport/window.h"

#include <sys/param.h>

enum {
    LEAST_STEP = 2,
    MOST_STEP = 8,
    KEEP_TENTHS = 7 /* what a loss leaves */
};

/* Packets gained in a round without loss. A small window suggests many senders into one queue. */
static uint32_t step(const struct roce_window *window)
{
    return MIN(MAX(1 + window->size / 5, LEAST_STEP), MOST_STEP);
}

void roce_window_init(struct roce_window *window)
{
    *window = (struct roce_window){.size = ROCE_WINDOW_INITIAL, .threshold = ROCE_WINDOW_MAX};
}

void roce_window_grow(struct roce_window *window, uint32_t packets)
{
    packets = MIN(packets, window->size);
    if (window->size < window->threshold) {
        window->size = MIN(window->size + packets, window->threshold);
        return;
    }
    window->earned += packets * step(window);
    uint32_t gained = window->earned / window->size;
    window->earned %= window->size;
    window->size = MIN(window->size + gained, ROCE_WINDOW_MAX);
}

void roce_window_shrink(struct roce_window *window, uint64_t now, uint64_t round)
{
    if (now < window->quiet_until)
        return;
    window->quiet_until = now + round;
    window->size = window->threshold = MAX(window->size * KEEP_TENTHS / 10, ROCE_WINDOW_MIN);
    window->earned = 0;
}
