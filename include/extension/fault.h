/* What the software adapter records when a request fails, so that a person can be told why. */
#pragma once

#include <stdint.h>

/* Each comment says what the record's `detail` words hold. */
enum ext_fault_reason {
    EXT_FAULT_NONE,
    EXT_FAULT_KEY_UNKNOWN,    /* never issued, deregistered or invalidated */
    EXT_FAULT_KEY_DOMAIN,     /* the key's PD id, the queue's PD id */
    EXT_FAULT_KEY_RANGE,      /* the key's first address, its length */
    EXT_FAULT_KEY_ACCESS,     /* the key's access bits, those needed (both MANA's) */
    EXT_FAULT_KEY_QP,         /* the QP that the type 2 window is bound to */
    EXT_FAULT_KEY_KIND,       /* a window for a region or the reverse, or one of the wrong type */
    EXT_FAULT_MEMORY,         /* an errno: ESTALE if unmapped while registered, else EFAULT */
    EXT_FAULT_QP_ACCESS,      /* the QP's access flags, those needed (both verbs') */
    EXT_FAULT_RECEIVE_LENGTH, /* the receive's size */
    EXT_FAULT_MESSAGE_LENGTH, /* the most that this request may carry */
    EXT_FAULT_MISALIGNED,     /* an atomic's address is not a multiple of 8 */
    EXT_FAULT_READ_DEPTH,     /* the QP's limit on reads and atomics */
    EXT_FAULT_WINDOW_BOUND,   /* a type 2 window is bound again while it is valid */
    EXT_FAULT_WQE,            /* malformed, or not valid on this QP: its position */
    EXT_FAULT_NO_RECEIVE,     /* the RNR retry count, the peer's RNR timer code */
    EXT_FAULT_PEER_SILENT,    /* the retry count, ns since the peer was heard (all ones: never) */
    EXT_FAULT_PEER_MISSING,   /* the retry count. This adapter has no such QP of this type. */
    EXT_FAULT_PEER_STATE,     /* the retry count, the peer's state */
    EXT_FAULT_PEER_ELSEWHERE, /* the retry count, the QPN that the peer is connected to */
    EXT_FAULT_PEER_PSN,       /* the PSN sent, the PSN that the peer expects */
    EXT_FAULT_PEER_REFUSED,   /* a NAK, as `code` says: our path MTU, if that may be why */
    EXT_FAULT_BAD_PACKET,     /* the packet's opcode, its PSN */
    EXT_FAULT_CQ_OVERRUN,     /* the CQ id, its number of entries */
    EXT_FAULT_XRC_QUEUE,      /* the number, which no SRQ of the QP's domain has */
    EXT_FAULT_FLUSH,          /* the errno with which the pages were not written to their file */
    EXT_FAULT_PATH_MTU,       /* the payload of a packet that came, the QP's path MTU */
    /* From ICMP. The last three have the GID of whoever reported it. */
    EXT_FAULT_ROUTE_MTU, /* the route's MTU, the QP's path MTU */
    EXT_FAULT_HOPS,
    EXT_FAULT_PORT_CLOSED,
    EXT_FAULT_UNREACHABLE,
};

enum ext_fault_flag {
    EXT_FAULT_RESPONDER = 1 << 0, /* the peer made the request */
    EXT_FAULT_AT_PEER = 1 << 1,   /* the rule was broken at the peer, which is on this adapter */
    EXT_FAULT_LOCAL_KEY = 1 << 2, /* key, address and length are an SGE's, not the request's */
};

struct ext_fault {
    uint32_t qpn;
    uint32_t peer_qpn;
    uint16_t reason;
    uint16_t code;     /* the vendor code */
    uint8_t operation; /* the request's WQE type; EXT_FAULT_NO_OPERATION if there is none */
    uint8_t flags;
    uint16_t reserved;
    uint32_t key;
    uint32_t psn;
    uint64_t address;
    uint64_t length;
    uint64_t detail[2];
    uint8_t peer_gid[16]; /* in wire order */
};

enum {
    EXT_FAULT_NO_OPERATION = 0xff
};
