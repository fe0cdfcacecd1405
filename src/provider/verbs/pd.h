/* Protection, thread and parent domains. Each call returns as its manual page says. */
#pragma once

#include "verbs/context.h"

struct td {
    struct ibv_td base;
    atomic_uint users;
};

/* A parent domain is a protection domain too, with the handle of the one that it wraps. */
struct pd {
    struct ibv_pd base;
    struct pd *wrapped;
    struct ibv_parent_domain_init_attr allocator; /* only alloc, free and pd_context */
    struct td *td;                                /* queues made here take no lock */
    atomic_uint users;
};

static inline struct pd *pd_of(struct ibv_pd *base)
{
    return container_of(base, struct pd, base);
}

struct ibv_pd *pd_create(struct ibv_context *base);
struct ibv_pd *pd_create_parent(struct ibv_context *base, struct ibv_parent_domain_init_attr *attr);
int pd_destroy(struct ibv_pd *base);

struct ibv_td *td_create(struct ibv_context *base, struct ibv_td_init_attr *attr);
int td_destroy(struct ibv_td *base);

/*
 * Zeroed memory for a queue's records of its requests, from a parent domain's allocator if that
 * gives any. Rings cannot come from there, since they are shared with the device. NULL on failure.
 */
void *pd_allocate_records(struct pd *pd, size_t size, bool *from_program);
void pd_free_records(struct pd *pd, void *records, bool from_program);
