/* What is checked of an address before the daemon sees it. */
#pragma once

#include "context/context.h"

/* Programs take the zeros of an empty GID index to mean InfiniBand. Returns 0 or -EINVAL. */
int address_check(struct context *context, const struct ibv_ah_attr *attr);
