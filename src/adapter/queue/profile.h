/* Which MANA the model is: its kind of function, its devices, and how much it grants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The grudging profile's limits: the least on which the public drivers work. */
enum {
    GRUDGING_VECTORS = 32,
    GRUDGING_EQS = 8,
    GRUDGING_OBJECTS = 256, /* of each kind */
    GRUDGING_READS = 4,
    GRUDGING_SGES = 4,
    GRUDGING_RING_BYTES = 1 << 20,
    GRUDGING_READ_RING_BYTES = 1 << 18,
    GRUDGING_PAGE_SIZE = 2 << 20,
};

enum {
    PROFILE_MAX_VPORTS = 8
};

struct profile {
    uint16_t device_id;
    uint32_t vports;
    bool no_rdma;
    /* It takes only what Linux sends, and gives the least that Linux takes: see docs/adapter.md. */
    bool grudging;
};
