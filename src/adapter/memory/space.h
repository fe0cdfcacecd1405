/* The bus address space: which memory each IOVA reaches. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* Copies at bus addresses. Return 0, or -EFAULT with some bytes perhaps moved. */
int dma_space_read(struct dma_space *space, uint64_t iova, void *to, size_t length);
int dma_space_write(struct dma_space *space, uint64_t iova, const void *from, size_t length);
