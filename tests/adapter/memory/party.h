/* Memory at one end of a copy, in a process of its own unless it is ours, and a region over it. */
#pragma once

#include "memory/alias.h"
#include "memory/relay.h"
#include "support/test.h"

enum {
    PARTY_BYTES = 1 << 20,
};

enum party_kind {
    PARTY_OURS,
    PARTY_BY_PID,
    PARTY_WITH_COPIER,
    PARTY_SHARED_FILE,
    PARTY_BY_DESCRIPTOR,
    PARTY_KINDS,
};

enum party_act {
    PARTY_UNMAP_SECOND_HALF = 1,
    PARTY_EXEC,
    PARTY_CLOSE_FILE,
};

struct party {
    enum party_kind kind;
    struct dma_process process;
    struct dma_alias alias;
    struct dma_region *region;
    uint8_t *memory; /* its address in its process */
    uint64_t iova;
    int file, socket;
};

/* The region's pages are in a random order if `rng` is given. */
void party_start(struct party *party, enum party_kind kind, struct rng *rng);
void party_stop(struct party *party);

/* Has its process do something, and waits until it has. */
void party_do(const struct party *party, enum party_act act);

/* Copies the region's first `length` bytes. */
void party_copy(const struct party *party, enum dma_direction direction, void *bytes,
                size_t length);
