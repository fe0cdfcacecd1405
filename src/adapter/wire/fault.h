/* Seeded faults in the packets that the adapter sends. */
#pragma once

#include "loop/loop.h"

struct outgoing;
struct route;
struct wire;

/* A packet suffers one at most. */
enum fault_kind {
    FAULT_DROP,
    FAULT_DUPLICATE,
    FAULT_REORDER,
    FAULT_CORRUPT,
    FAULT_DELAY,
    FAULT_KINDS,
};

struct fault_settings {
    double chances[FAULT_KINDS];
    uint64_t delay_us;
    uint64_t seed;
    bool link_down;
};

struct fault {
    struct fault_settings settings;
    bool active;
    unsigned short random[3];
    struct list delayed;   /* struct packet_copy, by time */
    struct list overtaken; /* one copy at most, which waits for the next packet */
    unsigned held;
    struct agenda_timer timer;
};

extern const struct fault_settings fault_defaults;

void fault_init(struct fault *fault);
void fault_finish(struct wire *wire);

/* Sends what is held, and starts the random sequence again from the seed. */
void fault_set(struct wire *wire, const struct fault_settings *settings);

/* Passes to output_emit() what the faults leave of these packets. */
void fault_send(struct wire *wire, const struct route *path, struct outgoing *packets,
                unsigned count);
