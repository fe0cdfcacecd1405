/* Memory windows. Each call returns as its manual page says. */
#pragma once

#include <infiniband/verbs.h>

struct ibv_mw *mw_create(struct ibv_pd *pd, enum ibv_mw_type type);
int mw_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int mw_destroy(struct ibv_mw *mw);
