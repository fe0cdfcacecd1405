/* Address handles. */
#pragma once

#include <infiniband/verbs.h>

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
