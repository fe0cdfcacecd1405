/* The attributes that qp.modify carries, and what a change leaves. Both ends keep a copy by it. */
#pragma once

#include <infiniband/verbs.h>
#include <stddef.h>
#include <string.h>

#include "mana/wqe.h"

#define CONTRACT_QP_FIELD(bit, name)                                                               \
    {                                                                                              \
#name, IBV_QP_##bit, offsetof(struct ibv_qp_attr, name),                                   \
            sizeof(((struct ibv_qp_attr *)0)->name)                                                \
    }

/* The scalar members of struct ibv_qp_attr, each with the mask bit that selects it. */
static const struct contract_qp_field {
    const char *name; /* NULL at the end */
    uint32_t mask;
    size_t offset, size;
} contract_qp_fields[] = {
    CONTRACT_QP_FIELD(STATE, qp_state),
    CONTRACT_QP_FIELD(CUR_STATE, cur_qp_state),
    CONTRACT_QP_FIELD(EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify),
    CONTRACT_QP_FIELD(ACCESS_FLAGS, qp_access_flags),
    CONTRACT_QP_FIELD(PKEY_INDEX, pkey_index),
    CONTRACT_QP_FIELD(PORT, port_num),
    CONTRACT_QP_FIELD(QKEY, qkey),
    CONTRACT_QP_FIELD(PATH_MTU, path_mtu),
    CONTRACT_QP_FIELD(TIMEOUT, timeout),
    CONTRACT_QP_FIELD(RETRY_CNT, retry_cnt),
    CONTRACT_QP_FIELD(RNR_RETRY, rnr_retry),
    CONTRACT_QP_FIELD(RQ_PSN, rq_psn),
    CONTRACT_QP_FIELD(MAX_QP_RD_ATOMIC, max_rd_atomic),
    CONTRACT_QP_FIELD(MIN_RNR_TIMER, min_rnr_timer),
    CONTRACT_QP_FIELD(SQ_PSN, sq_psn),
    CONTRACT_QP_FIELD(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
    CONTRACT_QP_FIELD(DEST_QPN, dest_qp_num),
    {0},
};

static inline struct ibv_qp_attr contract_qp_merge(struct ibv_qp_attr after,
                                                   const struct ibv_qp_attr *given, uint32_t mask)
{
    if (mask & IBV_QP_STATE && given->qp_state == IBV_QPS_RESET)
        after = (struct ibv_qp_attr){.cap = after.cap};
    if (mask & IBV_QP_STATE && after.qp_state != IBV_QPS_SQD)
        after.en_sqd_async_notify = 0;
    for (const struct contract_qp_field *field = contract_qp_fields; field->name; field++)
        if (mask & field->mask)
            memcpy((char *)&after + field->offset, (const char *)given + field->offset,
                   field->size);
    if (mask & IBV_QP_AV)
        after.ah_attr = given->ah_attr;
    /* The kernel drops the high bits too, and programs pass random numbers. */
    after.sq_psn &= MANA_PSN_MASK;
    after.rq_psn &= MANA_PSN_MASK;
    return after;
}
