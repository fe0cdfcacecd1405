/* Words the software adapter's fault records. */
#include "explain/sentences.h"

#include "base/clock.h"
#include "explain/names.h"
#include "extension/wqe.h"
#include "mana/cqe.h"
#include "mana/memory_commands.h"
#include "mana/wqe.h"
#include "net/address.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct operation {
    const char *name;
    uint8_t type;
    bool sized;  /* it has a length */
    bool remote; /* it has an rkey and an address */
} operations[] = {
    {"a datagram", MANA_WQE_UD_SEND, true, false},
    {"a datagram with immediate", MANA_WQE_UD_SEND_IMMEDIATE, true, false},
    {"a send", MANA_WQE_SEND, true, false},
    {"a send with immediate", MANA_WQE_SEND_IMMEDIATE, true, false},
    {"a send with invalidate", MANA_WQE_SEND_INVALIDATE, true, false},
    {"a write", MANA_WQE_WRITE, true, true},
    {"a write with immediate", MANA_WQE_WRITE_IMMEDIATE, true, true},
    {"a read", MANA_WQE_READ, true, true},
    {"a receive", MANA_WQE_UD_RECEIVE, false, false},
    {"a receive", MANA_WQE_RC_RECEIVE, false, false},
    {"a local invalidate", MANA_WQE_LOCAL_INVALIDATE, false, false},
    {"a compare-and-swap", EXT_WQE_COMPARE_SWAP, false, true},
    {"a fetch-and-add", EXT_WQE_FETCH_ADD, false, true},
    {"a flush", EXT_WQE_FLUSH, false, true},
    {"an atomic write", EXT_WQE_ATOMIC_WRITE, false, true},
    {"a window bind", EXT_WQE_BIND, false, false},
};

enum {
    RIGHTS = 10
};

/* By bit number: MANA's order for keys, and verbs' for queue pairs. */
static const char *const key_rights[RIGHTS] = {
    "local read",
    "IBV_ACCESS_LOCAL_WRITE",
    "IBV_ACCESS_REMOTE_READ",
    "IBV_ACCESS_REMOTE_WRITE",
    "IBV_ACCESS_REMOTE_ATOMIC",
    "IBV_ACCESS_MW_BIND",
    [8] = "IBV_ACCESS_FLUSH_GLOBAL",
    "IBV_ACCESS_FLUSH_PERSISTENT",
};
static const char *const qp_rights[RIGHTS] = {
    "IBV_ACCESS_LOCAL_WRITE",   "IBV_ACCESS_REMOTE_WRITE",       "IBV_ACCESS_REMOTE_READ",
    "IBV_ACCESS_REMOTE_ATOMIC", [8] = "IBV_ACCESS_FLUSH_GLOBAL", "IBV_ACCESS_FLUSH_PERSISTENT",
};

void sentence_add(struct sentence *sentence, const char *format, ...)
{
    size_t used = strlen(sentence->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence->text + used, sizeof(sentence->text) - used, format, arguments);
    va_end(arguments);
}

static const struct operation *operation_of(const struct ext_fault *fault)
{
    static const struct operation unknown = {.name = "a request"};

    for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
        if (operations[i].type == fault->operation)
            return &operations[i];
    return &unknown;
}

static bool is_local_only(const struct ext_fault *fault)
{
    return fault->operation == EXT_WQE_BIND || fault->operation == MANA_WQE_LOCAL_INVALIDATE;
}

static void add_request(const struct ext_fault *fault, struct sentence *out)
{
    const struct operation *operation = operation_of(fault);
    bool of_segment = fault->flags & EXT_FAULT_LOCAL_KEY;
    struct in6_addr peer;

    memcpy(&peer, fault->peer_gid, sizeof(peer));
    sentence_add(out, "%s", operation->name);
    if (operation->sized && !of_segment)
        sentence_add(out, " of %" PRIu64 " bytes", fault->length);
    if (operation->remote && !of_segment)
        sentence_add(out, " at %#" PRIx64 " with rkey %#x", fault->address, fault->key);
    if (fault->peer_qpn && !is_local_only(fault)) {
        sentence_add(out, " %s queue pair %u", fault->flags & EXT_FAULT_RESPONDER ? "from" : "to",
                     fault->peer_qpn);
        if (!net_address_is_any(&peer))
            sentence_add(out, " (%s)", net_address_format(&peer).text);
    }
    sentence_add(out, fault->code == MANA_ERROR_NONE ? " was dropped: " : " failed: ");
}

static void add_rights(uint64_t bits, const char *const *names, struct sentence *out)
{
    const char *joint = "";

    for (unsigned int bit = 0; bit < RIGHTS; bit++) {
        if (names[bit] && (bits >> bit & 1)) {
            sentence_add(out, "%s%s", joint, names[bit]);
            joint = " and ";
        }
    }
    if (!*joint)
        sentence_add(out, "the access needed");
}

/* Names the key that the rest of the sentence is about. */
static void add_key(const struct ext_fault *fault, struct sentence *out)
{
    if (!(fault->flags & EXT_FAULT_LOCAL_KEY)) {
        sentence_add(out, "key %#x ", fault->key);
        return;
    }
    const char *whose = "its";

    if (fault->flags & EXT_FAULT_AT_PEER)
        whose = "the peer's receive";
    else if (fault->flags & EXT_FAULT_RESPONDER)
        whose = "the receive's";
    sentence_add(out, "in %s segment of %" PRIu64 " bytes at %#" PRIx64 ", lkey %#x ", whose,
                 fault->length, fault->address, fault->key);
}

static void add_range(const struct ext_fault *fault, struct sentence *out)
{
    uint64_t start = fault->detail[0], length = fault->detail[1];

    sentence_add(out, "covers %" PRIu64 " bytes at %#" PRIx64, length, start);
    bool early = fault->address < start;
    uint64_t gap = early ? start - fault->address : fault->address - start + fault->length - length;

    sentence_add(out, ", which %s %" PRIu64 " %s %s", early ? "start" : "end", gap,
                 gap == 1 ? "byte" : "bytes", early ? "later" : "sooner");
}

static void add_key_rule(const struct ext_fault *fault, struct sentence *out)
{
    const uint64_t *detail = fault->detail;

    add_key(fault, out);
    switch (fault->reason) {
    case EXT_FAULT_KEY_UNKNOWN:
        sentence_add(out,
                     "is not valid: it was never issued, or has been deregistered or invalidated");
        break;
    case EXT_FAULT_KEY_DOMAIN:
        sentence_add(out, "is in protection domain %" PRIu64 ", and the queue is in %" PRIu64,
                     detail[0], detail[1]);
        break;
    case EXT_FAULT_KEY_RANGE:
        add_range(fault, out);
        break;
    case EXT_FAULT_KEY_ACCESS:
        sentence_add(out, "lacks ");
        add_rights(detail[1] & ~detail[0], key_rights, out);
        break;
    case EXT_FAULT_KEY_QP:
        sentence_add(out, "is a type 2 window that only queue pair %" PRIu64 " may use", detail[0]);
        break;
    case EXT_FAULT_KEY_KIND:
        sentence_add(out,
                     "is of the wrong kind: a region where a window is needed, the reverse, or "
                     "a window of the other type");
        break;
    case EXT_FAULT_WINDOW_BOUND:
        sentence_add(out, "is a type 2 window that is still bound; invalidate it first");
        break;
    default:
        sentence_add(out,
                     detail[0] == ESTALE
                         ? "covers memory that was unmapped while registered; deregister before "
                           "munmap, free or MADV_DONTNEED, or use IBV_ACCESS_ON_DEMAND"
                         : "covers memory that has been unmapped or protected since it was "
                           "registered, or is past its file's end");
    }
}

static void add_silence(const struct ext_fault *fault, struct sentence *out)
{
    const uint64_t *detail = fault->detail;

    if (fault->reason == EXT_FAULT_PEER_PSN) {
        sentence_add(out,
                     "the retries ran out: it has PSN %" PRIu64 " and the peer expects %" PRIu64
                     "; sq_psn here must equal rq_psn there",
                     detail[0], detail[1]);
        return;
    }
    sentence_add(out, "nothing acknowledged it (retry_cnt %" PRIu64 "): ", detail[0]);
    if (fault->reason == EXT_FAULT_PEER_MISSING)
        sentence_add(out, "there is no such queue pair of this type; its program may have gone");
    else if (fault->reason == EXT_FAULT_PEER_STATE)
        sentence_add(out, "the peer is in state %s, and receives only from RTR on",
                     qp_state_name((enum ibv_qp_state)detail[1]));
    else if (fault->reason == EXT_FAULT_PEER_ELSEWHERE)
        sentence_add(out, "the peer is connected to queue pair %" PRIu64 " instead", detail[1]);
    else if (detail[1] == UINT64_MAX)
        sentence_add(out, "the peer has never been heard from");
    else
        sentence_add(out, "the peer was last heard from %" PRIu64 " ms before",
                     (uint64_t)(detail[1] / NS_PER_MS));
}

static void add_network_report(const struct ext_fault *fault, struct sentence *out)
{
    struct in6_addr reporter;

    memcpy(&reporter, fault->detail, sizeof(reporter));
    if (fault->reason == EXT_FAULT_ROUTE_MTU)
        sentence_add(out,
                     "a link on the way has an MTU of %" PRIu64 ", too small for path_mtu %" PRIu64
                     " and the headers; lower path_mtu at both ends",
                     fault->detail[0], fault->detail[1]);
    else if (fault->reason == EXT_FAULT_HOPS)
        sentence_add(out,
                     "its time to live ran out at %s; the route has a loop, or too low a hop limit",
                     net_address_format(&reporter).text);
    else if (fault->reason == EXT_FAULT_PORT_CLOSED)
        sentence_add(out,
                     "%s reports that UDP port 4791 is closed: no RoCE device has that address, or "
                     "a firewall rejects it",
                     net_address_format(&reporter).text);
    else
        sentence_add(out,
                     "%s reports that the host is unreachable: it is down, has no route, or is "
                     "behind a firewall",
                     net_address_format(&reporter).text);
}

static void add_rule(const struct ext_fault *fault, struct sentence *out)
{
    const char *whose = fault->flags & EXT_FAULT_AT_PEER ? "the peer's" : "this queue pair's";
    const uint64_t *detail = fault->detail;

    switch (fault->reason) {
    case EXT_FAULT_KEY_UNKNOWN ... EXT_FAULT_MEMORY:
    case EXT_FAULT_WINDOW_BOUND:
        add_key_rule(fault, out);
        break;
    case EXT_FAULT_PEER_SILENT ... EXT_FAULT_PEER_PSN:
        add_silence(fault, out);
        break;
    case EXT_FAULT_ROUTE_MTU ... EXT_FAULT_UNREACHABLE:
        add_network_report(fault, out);
        break;
    case EXT_FAULT_PATH_MTU:
        sentence_add(out,
                     "a packet carried %" PRIu64 " bytes, and %s path_mtu is %" PRIu64
                     "; both ends must set the same",
                     detail[0], whose, detail[1]);
        break;
    case EXT_FAULT_PEER_REFUSED:
        sentence_add(out, "%s", explain_vendor_cause(fault->code));
        if (detail[0])
            sentence_add(out, "; or its path_mtu is not %" PRIu64 ", as ours is", detail[0]);
        break;
    case EXT_FAULT_QP_ACCESS:
        sentence_add(out, "%s qp_access_flags lack ", whose);
        add_rights(detail[1] & ~detail[0], qp_rights, out);
        break;
    case EXT_FAULT_RECEIVE_LENGTH:
        sentence_add(out, "%s next receive holds only %" PRIu64 " bytes", whose, detail[0]);
        break;
    case EXT_FAULT_MESSAGE_LENGTH:
        sentence_add(out, "such a request carries at most %" PRIu64 " bytes", detail[0]);
        break;
    case EXT_FAULT_MISALIGNED:
        sentence_add(out, "an atomic's address must be a multiple of 8");
        break;
    case EXT_FAULT_READ_DEPTH:
        sentence_add(out, "%s %s allows %" PRIu64 " reads and atomics at once", whose,
                     fault->flags & (EXT_FAULT_AT_PEER | EXT_FAULT_RESPONDER) ? "max_dest_rd_atomic"
                                                                              : "max_rd_atomic",
                     detail[0]);
        break;
    case EXT_FAULT_WQE:
        sentence_add(out, "at byte %" PRIu64 " of %s queue, %s", detail[0], whose,
                     explain_vendor_cause(fault->code));
        break;
    case EXT_FAULT_NO_RECEIVE:
        sentence_add(out,
                     "the peer had no receive posted (rnr_retry %" PRIu64
                     ", its min_rnr_timer %" PRIu64
                     "); post the receive first, or set rnr_retry to 7 to wait for it",
                     detail[0], detail[1]);
        break;
    case EXT_FAULT_XRC_QUEUE:
        sentence_add(out, "no SRQ of %s XRC domain has the number %" PRIu64, whose, detail[0]);
        break;
    case EXT_FAULT_FLUSH:
        sentence_add(out, "the pages could not be written to their file: %s",
                     strerror((int)detail[0]));
        break;
    case EXT_FAULT_BAD_PACKET:
        sentence_add(
            out, "the packet with opcode %#" PRIx64 " and PSN %" PRIu64 " broke the protocol: %s",
            detail[0], detail[1], explain_vendor_cause(fault->code));
        break;
    default:
        sentence_add(out, "%s", explain_vendor_cause(fault->code));
    }
}

void explain_fault(const struct ext_fault *fault, bool may_see_peer, struct sentence *out)
{
    struct ext_fault told = *fault;

    /* Another user's objects: say what a peer on the wire would have learnt, and no more. */
    if (fault->flags & EXT_FAULT_AT_PEER && !may_see_peer &&
        fault->reason != EXT_FAULT_PEER_MISSING && fault->reason != EXT_FAULT_NO_RECEIVE)
        told.reason = EXT_FAULT_PEER_REFUSED;
    if (!may_see_peer && fault->reason == EXT_FAULT_PEER_ELSEWHERE)
        told.reason = EXT_FAULT_PEER_REFUSED;
    if (told.reason != fault->reason)
        told.detail[0] = 0;
    out->text[0] = '\0';
    sentence_add(out, "queue pair %u: ", fault->qpn);
    if (fault->reason == EXT_FAULT_CQ_OVERRUN) {
        sentence_add(out,
                     "a completion was lost: CQ %" PRIu64 " already held %" PRIu64
                     " entries that nobody had polled",
                     fault->detail[0], fault->detail[1]);
        return;
    }
    add_request(&told, out);
    add_rule(&told, out);
}

const char *explain_fault_status(const struct ext_fault *fault)
{
    if (fault->reason == EXT_FAULT_CQ_OVERRUN)
        return "IBV_EVENT_CQ_ERR";
    if (fault->code == MANA_ERROR_NONE)
        return NULL;
    if (is_local_only(fault) && fault->code >= MANA_ERROR_MEMORY_FIRST &&
        fault->code <= MANA_ERROR_MEMORY_LAST)
        return "IBV_WC_MW_BIND_ERR";
    return explain_vendor_status(fault->code);
}
