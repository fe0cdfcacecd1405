/* What each of MANA's vendor codes means, which is all that hardware says of a failure. */
#include "explain/sentences.h"

#include "mana/cqe.h"
#include "net/address.h"

#include <string.h>

#define LENGTH "IBV_WC_LOC_LEN_ERR"
#define OPERATION "IBV_WC_LOC_QP_OP_ERR"
#define PROTECTION "IBV_WC_LOC_PROT_ERR"
#define ACCESS "IBV_WC_LOC_ACCESS_ERR"
#define REMOTE_ACCESS "IBV_WC_REM_ACCESS_ERR"
#define INVALID "IBV_WC_REM_INV_REQ_ERR"
#define FATAL "IBV_WC_FATAL_ERR"

#define BAD_ENTRY "the adapter could not make sense of its work-queue entry"
#define UNREADABLE_ENTRY "the adapter could not read its work-queue entry"
#define INTERNAL "the adapter failed within, and does not say how"

/* When hardware raises each code is inferred from the names of its constants. */
static const struct vendor_code {
    uint32_t code;
    const char *status;
    const char *cause;
} codes[] = {
    {MANA_ERROR_PACKET_LENGTH, LENGTH, "a packet's length does not fit its opcode or the path MTU"},
    {MANA_ERROR_RECEIVE_TOO_SHORT, LENGTH, "the message is longer than the receive posted for it"},
    {MANA_ERROR_READ_RESPONSE_LENGTH, LENGTH, "the response is not as long as the read asked"},

    {MANA_ERROR_RECEIVE_WQE, OPERATION, BAD_ENTRY},
    {MANA_ERROR_CORRUPT_WQE, OPERATION, BAD_ENTRY},
    {MANA_ERROR_WQE_SIZE, OPERATION, BAD_ENTRY},
    {MANA_ERROR_WQE_FIELD, OPERATION, BAD_ENTRY},
    {MANA_ERROR_WQE_MTU, OPERATION, BAD_ENTRY},
    {MANA_ERROR_MISBEHAVING_CLIENT, OPERATION, "a doorbell named work that cannot be in the queue"},
    {MANA_ERROR_WQE_FETCH_BUS, OPERATION, UNREADABLE_ENTRY},
    {MANA_ERROR_SEND_BUS, OPERATION, "the adapter could not reach its registered memory"},
    {MANA_ERROR_SEND_STATE, OPERATION, "the queue pair was not ready to send"},
    {MANA_ERROR_WQE_UNSUPPORTED, OPERATION, "this type of queue pair has no such operation"},
    {MANA_ERROR_WQE_LENGTH, OPERATION, "it is longer than a message may be"},

    {MANA_ERROR_RECEIVE_KEY, PROTECTION, "an lkey names no region of this protection domain"},
    {MANA_ERROR_SEND_KEY, PROTECTION, "an lkey names no region of this protection domain"},
    {MANA_ERROR_RECEIVE_RANGE, PROTECTION, "a segment reaches outside its lkey's region"},
    {MANA_ERROR_SEND_RANGE, PROTECTION, "a segment reaches outside its lkey's region"},
    {MANA_ERROR_SEND_RIGHTS, PROTECTION, "a segment's region lacks the access that it needs"},
    {MANA_ERROR_WQE_FETCH_RIGHTS, PROTECTION, UNREADABLE_ENTRY},
    {MANA_ERROR_WQE_FETCH_RANGE, PROTECTION, UNREADABLE_ENTRY},
    {MANA_ERROR_WQE_FETCH_KEY, PROTECTION, UNREADABLE_ENTRY},
    {MANA_ERROR_MEMORY_PD, PROTECTION, "a key belongs to another protection domain"},

    {MANA_ERROR_RECEIVE_RIGHTS, ACCESS, "a segment's region lacks IBV_ACCESS_LOCAL_WRITE"},
    {MANA_ERROR_WRONG_FUNCTION, ACCESS, "a key belongs to another PCI function"},

    {MANA_ERROR_REQUEST_OPCODE, INVALID, "the peer sent a request that is not valid here"},
    {MANA_ERROR_NAK_INVALID_REQUEST, INVALID,
     "the peer refused it as invalid: its receive is too short, its queue pair's access flags or "
     "read depth do not allow it, or an atomic is not aligned"},
    {MANA_ERROR_NAK_ACCESS, REMOTE_ACCESS,
     "the peer refused access: the rkey is not valid there, the range leaves its region, or the "
     "region or the peer's queue pair lacks the remote access flag"},
    {MANA_ERROR_REMOTE_KEY, REMOTE_ACCESS, "the peer used an rkey that is not valid here"},
    {MANA_ERROR_REMOTE_RIGHTS, REMOTE_ACCESS, "the peer used an rkey that lacks the access flag"},
    {MANA_ERROR_REMOTE_RANGE, REMOTE_ACCESS, "the peer reached outside its rkey's region"},
    {MANA_ERROR_NAK_OPERATION, "IBV_WC_REM_OP_ERR",
     "the peer could not carry it out, most often because of a bad lkey in its receive"},
    {MANA_ERROR_RETRIES_EXCEEDED, "IBV_WC_RETRY_EXC_ERR",
     "the peer never acknowledged it: it has gone, is not in RTR or RTS, expects another PSN, or "
     "cannot be reached"},
    {MANA_ERROR_RNR_RETRIES_EXCEEDED, "IBV_WC_RNR_RETRY_EXC_ERR", "the peer had no receive posted"},
    {MANA_ERROR_FLUSHED, "IBV_WC_WR_FLUSH_ERR", "the queue pair was already in the error state"},

    {MANA_ERROR_NO_WQE, FATAL, "data came for which nothing was posted"},
    {MANA_ERROR_QP_STATE, FATAL, "the queue pair was in the wrong state"},
    {MANA_ERROR_SOURCE_GID, FATAL, "its source GID is no longer one of the port's"},
    {MANA_ERROR_RECEIVE_MISBEHAVING_CLIENT, FATAL, INTERNAL},
    {MANA_ERROR_RECEIVE_CLIENT_ID, FATAL, INTERNAL},
    {MANA_ERROR_RECEIVE_BUS, FATAL, INTERNAL},
    {MANA_ERROR_RECEIVE_WQE_KEY, FATAL, INTERNAL},
    {MANA_ERROR_RECEIVE_WQE_RIGHTS, FATAL, INTERNAL},
    {MANA_ERROR_RECEIVE_WQE_RANGE, FATAL, INTERNAL},
    {MANA_ERROR_SEND_PACKET_TYPE, FATAL, INTERNAL},
    {MANA_ERROR_SEND_WRONG_FUNCTION, FATAL, INTERNAL},
};

static const struct vendor_code *find(uint32_t code)
{
    static const struct vendor_code memory = {0, PROTECTION, "the adapter refused to change a key"};
    static const struct vendor_code unknown = {
        0, "IBV_WC_GENERAL_ERR", "the adapter gave a code whose meaning is not public"};

    for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
        if (codes[i].code == code)
            return &codes[i];
    return code >= MANA_ERROR_MEMORY_FIRST && code <= MANA_ERROR_MEMORY_LAST ? &memory : &unknown;
}

const char *explain_vendor_status(uint32_t code)
{
    return find(code)->status;
}

const char *explain_vendor_cause(uint32_t code)
{
    return find(code)->cause;
}

static const char *request_name(int opcode)
{
    static const char *const names[] = {
        [IBV_WR_RDMA_WRITE] = "a write", [IBV_WR_RDMA_WRITE_WITH_IMM] = "a write with immediate",
        [IBV_WR_SEND] = "a send",        [IBV_WR_SEND_WITH_IMM] = "a send with immediate",
        [IBV_WR_RDMA_READ] = "a read",
    };

    if (opcode < 0)
        return "a receive";
    return (size_t)opcode < ARRAY_SIZE(names) ? names[opcode] : "a request";
}

static void name_connection(uint32_t qpn, const struct ibv_qp_attr *attributes,
                            struct sentence *out)
{
    struct in6_addr peer;

    memcpy(&peer, &attributes->ah_attr.grh.dgid, sizeof(peer));
    out->text[0] = '\0';
    sentence_add(out, "queue pair %u", qpn);
    if (attributes->ah_attr.is_global)
        sentence_add(out, ", connected to queue pair %u at %s", attributes->dest_qp_num,
                     net_address_format(&peer).text);
}

void explain_vendor_code(uint32_t qpn, const struct ibv_qp_attr *attributes, uint32_t code,
                         int opcode, struct sentence *out)
{
    name_connection(qpn, attributes, out);
    sentence_add(out, ": %s failed with vendor code %#x: %s", request_name(opcode), code,
                 explain_vendor_cause(code));
    if (code == MANA_ERROR_RETRIES_EXCEEDED)
        sentence_add(out, " (retry_cnt %u, timeout %u)", attributes->retry_cnt,
                     attributes->timeout);
    if (code == MANA_ERROR_RNR_RETRIES_EXCEEDED)
        sentence_add(out, " (rnr_retry %u; 7 waits for ever)", attributes->rnr_retry);
}

void explain_fatal_event(uint32_t qpn, const struct ibv_qp_attr *attributes, struct sentence *out)
{
    name_connection(qpn, attributes, out);
    sentence_add(out, ": the adapter put it in the error state, and gives no cause; most often the "
                      "peer asked for a write or read that its rkey does not allow");
}
