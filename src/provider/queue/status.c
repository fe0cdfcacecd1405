/* The table of vendor codes. */
#include "mana/cqe.h"
#include "queue/poll.h"

static const struct {
    uint8_t status;
    uint16_t codes[12]; /* ends with 0 */
} statuses[] = {
    {IBV_WC_LOC_LEN_ERR,
     {MANA_ERROR_PACKET_LENGTH, MANA_ERROR_RECEIVE_TOO_SHORT, MANA_ERROR_READ_RESPONSE_LENGTH}},
    {IBV_WC_LOC_QP_OP_ERR,
     {MANA_ERROR_RECEIVE_WQE, MANA_ERROR_CORRUPT_WQE, MANA_ERROR_WQE_FETCH_BUS, MANA_ERROR_SEND_BUS,
      MANA_ERROR_SEND_STATE, MANA_ERROR_MISBEHAVING_CLIENT, MANA_ERROR_WQE_SIZE,
      MANA_ERROR_WQE_FIELD, MANA_ERROR_WQE_UNSUPPORTED, MANA_ERROR_WQE_LENGTH, MANA_ERROR_WQE_MTU}},
    {IBV_WC_LOC_PROT_ERR,
     {MANA_ERROR_RECEIVE_KEY, MANA_ERROR_RECEIVE_RANGE, MANA_ERROR_WQE_FETCH_RIGHTS,
      MANA_ERROR_WQE_FETCH_RANGE, MANA_ERROR_WQE_FETCH_KEY, MANA_ERROR_SEND_RIGHTS,
      MANA_ERROR_SEND_RANGE, MANA_ERROR_SEND_KEY}},
    {IBV_WC_LOC_ACCESS_ERR, {MANA_ERROR_RECEIVE_RIGHTS, MANA_ERROR_WRONG_FUNCTION}},
    {IBV_WC_REM_INV_REQ_ERR, {MANA_ERROR_REQUEST_OPCODE, MANA_ERROR_NAK_INVALID_REQUEST}},
    {IBV_WC_REM_ACCESS_ERR,
     {MANA_ERROR_NAK_ACCESS, MANA_ERROR_REMOTE_KEY, MANA_ERROR_REMOTE_RIGHTS,
      MANA_ERROR_REMOTE_RANGE}},
    {IBV_WC_REM_OP_ERR, {MANA_ERROR_NAK_OPERATION}},
    {IBV_WC_RETRY_EXC_ERR, {MANA_ERROR_RETRIES_EXCEEDED}},
    {IBV_WC_RNR_RETRY_EXC_ERR, {MANA_ERROR_RNR_RETRIES_EXCEEDED}},
    {IBV_WC_FATAL_ERR,
     {MANA_ERROR_NO_WQE, MANA_ERROR_RECEIVE_MISBEHAVING_CLIENT, MANA_ERROR_RECEIVE_CLIENT_ID,
      MANA_ERROR_RECEIVE_BUS, MANA_ERROR_RECEIVE_WQE_KEY, MANA_ERROR_RECEIVE_WQE_RIGHTS,
      MANA_ERROR_RECEIVE_WQE_RANGE, MANA_ERROR_QP_STATE, MANA_ERROR_SEND_PACKET_TYPE,
      MANA_ERROR_SOURCE_GID, MANA_ERROR_SEND_WRONG_FUNCTION}},
};

enum ibv_wc_status status_of(uint32_t code, enum ibv_wc_opcode opcode)
{
    if (code == MANA_ERROR_NONE)
        return IBV_WC_SUCCESS;
    if (code == MANA_ERROR_FLUSHED || code == MANA_ERROR_SOFTWARE_FLUSH)
        return IBV_WC_WR_FLUSH_ERR;
    /* One code serves a window and an SGE in the wrong protection domain. */
    if (code >= MANA_ERROR_MEMORY_FIRST && code <= MANA_ERROR_MEMORY_LAST)
        return opcode == IBV_WC_BIND_MW || opcode == IBV_WC_LOCAL_INV ? IBV_WC_MW_BIND_ERR
                                                                      : IBV_WC_LOC_PROT_ERR;
    /* On a receive, the key that a write with immediate named is a local one. */
    enum ibv_wc_status denied =
        opcode == IBV_WC_RECV ? IBV_WC_LOC_ACCESS_ERR : IBV_WC_REM_ACCESS_ERR;

    for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
        for (const uint16_t *listed = statuses[i].codes; *listed; listed++)
            if (*listed == code)
                return statuses[i].status == IBV_WC_REM_ACCESS_ERR ? denied : statuses[i].status;
    return IBV_WC_GENERAL_ERR;
}
