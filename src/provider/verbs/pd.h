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
    struct td *td; /* queues made here take no lock */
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
