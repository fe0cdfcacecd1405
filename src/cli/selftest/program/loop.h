/* Two queue pairs of one device, connected to each other, and the steps that try them. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "base/macros.h"

enum {
    /* More pages than one PF message lists, and less than the usual locked-memory limit. */
    END_BYTES = 3 << 20,
    WAIT_MS = 30000,
};

struct end {
    uint8_t *allocation;
    uint8_t *bytes; /* END_BYTES of them, not aligned */
    struct ibv_mr *mr;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
};

struct loop {
    const char *device;
    uint8_t gid_index;
    struct ibv_context *context;
    struct ibv_port_attr port;
    union ibv_gid gid;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct end near, far;
    char detail[512]; /* about the latest step */
    bool skipped;     /* it could not be tried */
};

/* Sets the detail, and returns `passed`. */
bool conclude(struct loop *loop, bool passed, const char *format, ...) PRINTF_LIKE(3, 4);

/* Concludes that a call failed with `error`, a positive errno. */
bool refused(struct loop *loop, const char *call, int error);

/* The steps, which return whether they passed. loop.c: */
bool open_device(struct loop *loop);
bool register_memory(struct loop *loop);
bool create_queues(struct loop *loop);
bool connect_queue_pairs(struct loop *loop);
bool release_all(struct loop *loop);

/* transfers.c: */
bool try_send(struct loop *loop);
bool try_write(struct loop *loop);
bool try_read(struct loop *loop);
bool try_immediate(struct loop *loop);
bool try_many(struct loop *loop);
bool try_interrupt(struct loop *loop);
bool try_wrong_key(struct loop *loop);
