/*
 * Work-queue entries of extended QPs and SRQs: MANA's header, OOB and SGEs, with these changes.
 *
 * - WQE n starts at n times the queue's stride, so none straddles the end of the ring.
 * - The adapter assigns PSNs. The PSN, sequence number, data unit and padding count are 0.
 * - A request may have no SGE. A read has its SGEs in its own WQE, and rings only the SQ.
 * - Every send WQE has the long OOB (size code 7), and so its SGEs at byte 48.
 * - With the header's inline bit, the `length` bytes of data stand in place of the SGEs.
 * - A UD send has its 48-byte address vector at byte 48, and its SGEs or data after that.
 */
#pragma once

#include <stdint.h>

/* Beside MANA's 0 to 7, and its 10 (local invalidate). */
enum ext_wqe_type {
    EXT_WQE_COMPARE_SWAP = 16,
    EXT_WQE_FETCH_ADD = 17,
    EXT_WQE_BIND = 18,
    EXT_WQE_FLUSH = 19,        /* `operand` has enum ext_flush_flag, and `length` the range's */
    EXT_WQE_ATOMIC_WRITE = 20, /* `operand` has the 8 bytes */
};

enum {
    EXT_WQE_MAX_SIZE = 1024, /* on any queue */
    EXT_WQE_MAX_SGES = EXT_WQE_MAX_SIZE / 16,
};

/* As a flush packet has them. */
enum ext_flush_flag {
    EXT_FLUSH_GLOBAL = 1 << 0,
    EXT_FLUSH_PERSISTENT = 1 << 1,
    EXT_FLUSH_WHOLE_REGION = 1 << 4,
};

/* Beside MANA's access bits for a key, and verbs' for a queue pair. The numbers are verbs' own. */
enum ext_access {
    EXT_ACCESS_FLUSH_GLOBAL = 1 << 8,
    EXT_ACCESS_FLUSH_PERSISTENT = 1 << 9,
    EXT_ACCESS_FLUSH = EXT_ACCESS_FLUSH_GLOBAL | EXT_ACCESS_FLUSH_PERSISTENT,
};

enum {
    EXT_KEY_VARIANT = 0xff /* the bits of a key that a bind chooses */
};

enum ext_bind_flag {
    EXT_BIND_ACCESS = 0x3f, /* MANA's access bits */
    EXT_BIND_ZERO_BASED = 1 << 8,
    EXT_BIND_TYPE_2 = 1 << 9,
};

struct ext_send_wqe {
    uint32_t header[2];
    uint32_t control; /* MANA's OOB dw0: type, fence, signalled, solicited */
    uint32_t srq;     /* XRC: the number of the peer's SRQ */
    union {
        struct {
            uint32_t address_high;
            uint32_t address_low;
        };
        struct { /* UD */
            uint32_t peer_qpn;
            uint32_t qkey; /* with bit 31 set, the QP's own is sent */
        };
    };
    uint32_t key;    /* the rkey; the key to invalidate; the window's present key for a bind */
    uint32_t length; /* the SGEs' total or the inline data's; the MR's lkey for a bind */
    union {
        uint32_t immediate; /* a number: the verbs value with its bytes swapped */
        struct {
            uint64_t operand; /* to swap in or to add */
            uint64_t compare;
        };
        struct {
            uint64_t length;  /* 0 unbinds a type 1 window */
            uint32_t new_key; /* only its variant counts */
            uint32_t flags;
        } bind;
    };
};

enum {
    EXT_SEND_SGES_AT = 48,
    EXT_UD_SEND_SGES_AT = 96,
};

_Static_assert(sizeof(struct ext_send_wqe) == EXT_SEND_SGES_AT, "fills the long OOB");

/* The 8-byte OOB, which MANA leaves zero. SGEs follow. */
struct ext_receive_wqe {
    uint32_t header[2];
    uint32_t tag; /* returned in the CQE: an SRQ's receives complete in any order */
    uint32_t reserved;
};
