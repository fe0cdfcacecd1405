/*
 * The seam between the provider and the library of `rnicctl check`. Where that library is loaded,
 * the provider offers it each exported verb before the first call, and calls what it gets back.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What `rnicctl check` tells that library: an empty file for the run to share, and the seed. */
#define CHECK_BOARD_VARIABLE "RNIC_CHECK_BOARD"
#define CHECK_SEED_VARIABLE "RNIC_CHECK_SEED"

struct ibv_async_event;
struct ibv_context;
struct ibv_cq;
struct ibv_pd;
union ibv_gid;

/* What the checker uses of the provider besides the verbs that the program calls. */
struct check_services {
    /* Calls `access`, and returns false if it met memory that is not mapped. */
    bool (*guard)(void (*access)(void *argument), void *argument);
    /* Raises an event on the channel of a CQ that has one. */
    void (*raise_event)(struct ibv_cq *cq);
    void (*acknowledge_cq_events)(struct ibv_cq *cq, unsigned count);
    void (*acknowledge_async_event)(struct ibv_async_event *event);
    struct ibv_mr *(*register_memory)(struct ibv_pd *pd, void *address, size_t length);
    int (*deregister_memory)(struct ibv_mr *mr);
    int (*query_gid)(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid);
};

/* Returns what is to be called for the verb `name`: a function of the same type, or `verb`. */
__attribute__((visibility("default"))) void *rnic_check_wrap(const char *name, void *verb,
                                                             const struct check_services *services);
