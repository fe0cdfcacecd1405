/* What each send opcode is, and where it may be used. */

#include "extension/wqe.h"
#include "queue/post.h"

enum {
    RC = 1 << IBV_QPT_RC,
    CONNECTED = RC | 1 << IBV_QPT_UC,
    ANY = CONNECTED | 1 << IBV_QPT_UD,

    SENDS = OPERATION_SENDS_DATA | OPERATION_USES_RECEIVE,
    WRITES = OPERATION_SENDS_DATA | OPERATION_RDMA,
};

const struct operation operations[OPERATIONS] = {
    [IBV_WR_SEND] = {MANA_WQE_SEND, IBV_WC_SEND, SENDS | OPERATION_NATIVE, ANY},
    [IBV_WR_SEND_WITH_IMM] = {MANA_WQE_SEND_IMMEDIATE, IBV_WC_SEND,
                              SENDS | OPERATION_IMMEDIATE | OPERATION_NATIVE, ANY},
    [IBV_WR_SEND_WITH_INV] = {MANA_WQE_SEND_INVALIDATE, IBV_WC_SEND, SENDS | OPERATION_INVALIDATES,
                              RC},
    [IBV_WR_RDMA_WRITE] = {MANA_WQE_WRITE, IBV_WC_RDMA_WRITE, WRITES | OPERATION_NATIVE, CONNECTED},
    [IBV_WR_RDMA_WRITE_WITH_IMM] = {MANA_WQE_WRITE_IMMEDIATE, IBV_WC_RDMA_WRITE,
                                    WRITES | OPERATION_USES_RECEIVE | OPERATION_IMMEDIATE |
                                        OPERATION_NATIVE,
                                    CONNECTED},
    [IBV_WR_RDMA_READ] = {MANA_WQE_READ, IBV_WC_RDMA_READ, OPERATION_RDMA | OPERATION_NATIVE, RC},
    [IBV_WR_ATOMIC_CMP_AND_SWP] = {EXT_WQE_COMPARE_SWAP, IBV_WC_COMP_SWAP, OPERATION_ATOMIC, RC},
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = {EXT_WQE_FETCH_ADD, IBV_WC_FETCH_ADD, OPERATION_ATOMIC, RC},
    [IBV_WR_LOCAL_INV] = {MANA_WQE_LOCAL_INVALIDATE, IBV_WC_LOCAL_INV,
                          OPERATION_LOCAL | OPERATION_INVALIDATES, CONNECTED},
    [IBV_WR_BIND_MW] = {EXT_WQE_BIND, IBV_WC_BIND_MW, OPERATION_LOCAL, CONNECTED},
};

uint32_t operations_allowed(enum ibv_qp_type type, bool extended)
{
    uint32_t allowed = 0;

    type = type == IBV_QPT_XRC_SEND ? IBV_QPT_RC : type;
    for (uint32_t opcode = 0; opcode < OPERATIONS && type <= IBV_QPT_UD; opcode++) {
        if ((operations[opcode].transports & (1U << type)) &&
            (extended || (operations[opcode].traits & OPERATION_NATIVE)))
            allowed |= 1U << opcode;
    }
    return allowed;
}

int operation_refusal(enum ibv_qp_type type, enum ibv_wr_opcode opcode)
{
    return opcode < (unsigned)OPERATIONS && (operations_allowed(type, true) & (1U << opcode))
               ? EOPNOTSUPP
               : EINVAL;
}
