/* ibv_alloc_buf() and ibv_reg_mr_ex(), which are newer than the oldest supported headers. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* struct ibv_buf, which programs do not look into. */
struct buffer;

/* struct ibv_mr_init_attr. A member is there only if its bit is in `comp_mask`. */
struct region_attributes {
    size_t length;
    int access;
    uint64_t comp_mask;
    uint64_t iova;
    void *address;
    int fd;
    uint64_t fd_offset;
    void *dma_handle;
    struct buffer *buffer;
};

enum region_attribute {
    REGION_IOVA = 1 << 0,
    REGION_ADDRESS = 1 << 1,
    REGION_BUFFER = 1 << 5,
};

/* The buffer's device, or NULL if the system library made it. */
struct ibv_device *buffer_device(const struct buffer *buffer);

/* These return as their manual pages say. */
void *buffer_create(struct ibv_pd *pd, size_t size, struct buffer **buffer);
void buffer_destroy(struct buffer *buffer);
struct ibv_mr *buffer_register(struct ibv_pd *pd, const struct region_attributes *attr);
