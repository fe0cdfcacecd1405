/* The bus address space: which memory each IOVA reaches. */
#pragma once

#include "engine/queue/memory.h"

struct dma_mapping {
    uint64_t iova;
    uint64_t size;
    uint8_t *bytes;
    bool readable, writable;
    /* Called, if set, once the mapping has left the space: to munmap, or drop a reference. */
    void (*release)(const struct dma_mapping *mapping);
    void *owner;
};

/* All zeros is an empty space. */
struct dma_space {
    void *tree;
    size_t count;
    uint64_t generation; /* changes with each unmap, so that translations can be cached */
};

/* Keeps a copy of `mapping`. Returns 0, -EINVAL if it is empty or wraps, -EEXIST or -ENOMEM. */
int dma_space_map(struct dma_space *space, const struct dma_mapping *mapping);

/* Removes every mapping that overlaps [first, last], whole, and returns how many bytes went. */
uint64_t dma_space_unmap(struct dma_space *space, uint64_t first, uint64_t last);

/* The mapping that holds `iova`, or NULL. */
const struct dma_mapping *dma_space_find(const struct dma_space *space, uint64_t iova);

/* The whole bus, as memory whose offsets are bus addresses. */
struct memory dma_space_memory(struct dma_space *space);
