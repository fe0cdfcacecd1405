/* Connects an RC queue pair, for the benchmarks that are verbs programs. */
#pragma once

#include <err.h>
#include <infiniband/verbs.h>

static inline void raise_to_rts(struct ibv_qp *qp, struct ibv_qp_attr *attributes)
{
    static const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC,
    };

    for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
        attributes->qp_state = state;
        if (ibv_modify_qp(qp, attributes, IBV_QP_STATE | masks[state]))
            err(1, "ibv_modify_qp");
    }
}
