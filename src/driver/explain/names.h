/* What a queue pair's states and types are called. */
#pragma once

#include <infiniband/verbs.h>

#define QP_STATE_COUNT (IBV_QPS_ERR + 1)

extern const char *const qp_state_names[QP_STATE_COUNT];

/* These give "unknown" for any other number. */
const char *qp_state_name(enum ibv_qp_state state);
const char *qp_type_name(enum ibv_qp_type type);
