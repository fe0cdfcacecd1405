/*
 * Extended completion queues: MANA's ring, owner bits and last word, but each entry is a work
 * completion. There is one for each signalled, failed or flushed request and one for each receive,
 * in order. A send's entry also retires the unsignalled requests before it.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum ext_cqe_type {
    EXT_CQE_SEND = 0x40,
    EXT_CQE_RECEIVE = 0x41,
};

enum ext_cqe_flag {
    EXT_CQE_IMMEDIATE = 1 << 0,
    EXT_CQE_INVALIDATED = 1 << 1,
    EXT_CQE_WRITE = 1 << 2, /* a write with immediate used the receive */
    EXT_CQE_SOLICITED = 1 << 3,
    EXT_CQE_DATAGRAM = 1 << 4, /* the buffer starts with 40 bytes of network header */
    EXT_CQE_IPV6 = 1 << 5,     /* of a datagram */
    EXT_CQE_XRC = 1 << 6,      /* `qpn` is the SRQ's number, and `source_qpn` the receive QP's */
};

struct ext_cqe {
    uint8_t type;
    uint8_t flags;
    /*
     * 0, or one of MANA's vendor codes. 0x223 is a key of another protection domain, whatever the
     * request; 0x220 is any other refused bind or invalidate.
     */
    uint16_t code;
    uint32_t qpn;
    uint32_t position;  /* of the WQE, in bytes, free-running */
    uint32_t length;    /* of the message */
    uint32_t immediate; /* or the invalidated key */
    uint32_t tag;       /* the receive's */
    uint64_t timestamp; /* CLOCK_MONOTONIC in ns, if the CQ asked */
    uint32_t source_qpn;
    uint32_t reserved[6];
    uint32_t last; /* MANA's dw15: the id of the SQ, RQ or SRQ, the SQ bit and the owner bits */
};

_Static_assert(sizeof(struct ext_cqe) == 64, "as large as MANA's");

/*
 * Follows the ring, in its region, and takes the place of the CQ doorbell.
 *
 * To arm, the program adds 1 to `arms` or `solicited_arms`, then a full fence, then polls. The
 * adapter writes an entry, a full fence, then reads them: a count that it has not seen before arms
 * the CQ. So an event is raised for the first completion after arming and for no earlier one.
 *
 * An event adds 1 to `events`, posts MANA's completion EQE, and raises the EQ's vector whether or
 * not the EQ is armed. So there is one interrupt for each EQE, and nobody rings that EQ. If EQEs
 * are overwritten, `events` still tells how many each CQ raised.
 */
struct ext_cq_trailer {
    _Atomic uint32_t polled; /* entries taken; stored with release, after they are read */
    uint32_t reserved0[15];
    _Atomic uint32_t arms;
    _Atomic uint32_t solicited_arms;
    _Atomic uint32_t events;
    _Atomic uint32_t overrun; /* set once an entry found the ring full: none will follow */
    uint32_t reserved1[12];
};

_Static_assert(sizeof(struct ext_cq_trailer) == 128, "two cache lines");
