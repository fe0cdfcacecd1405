/* Address handles. Each verb returns as its manual page says. */
#pragma once

#include <infiniband/verbs.h>
#include <jansson.h>

#include "base/macros.h"
#include "mana/wqe.h"

struct ah {
    struct ibv_ah base;
    struct mana_address_vector vector;
};

static inline struct ah *ah_of(struct ibv_ah *base)
{
    return container_of(base, struct ah, base);
}

/* The contract's `ah_attr`, or NULL. */
json_t *ah_describe(const struct ibv_ah_attr *attr);

struct ibv_ah *ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int ah_destroy(struct ibv_ah *base);

/* ibv_init_ah_from_wc() and ibv_create_ah_from_wc(). */
int ah_reply_path(struct ibv_context *base, uint8_t port, const struct ibv_wc *wc,
                  const struct ibv_grh *grh, struct ibv_ah_attr *attr);
struct ibv_ah *ah_create_reply(struct ibv_pd *pd, const struct ibv_wc *wc,
                               const struct ibv_grh *grh, uint8_t port);
