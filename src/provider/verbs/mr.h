/* Memory regions. Each call returns as its manual page says. */
#pragma once

#include <infiniband/verbs.h>

struct ibv_mr *mr_create(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
                         unsigned access);
int mr_modify(struct ibv_mr *base, int flags, struct ibv_pd *pd, void *address, size_t length,
              unsigned access);
int mr_destroy(struct ibv_mr *base);
