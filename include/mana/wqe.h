/* RDMA work requests: the OOB data that follows a WQE's header, and what it points to. */
#pragma once

#include "mana/queue.h"

enum mana_wqe_type {
    MANA_WQE_UD_SEND = 0,
    MANA_WQE_UD_SEND_IMMEDIATE = 1,
    MANA_WQE_SEND = 2,
    MANA_WQE_SEND_IMMEDIATE = 3,
    MANA_WQE_SEND_INVALIDATE = 4,
    MANA_WQE_WRITE = 5,
    MANA_WQE_WRITE_IMMEDIATE = 6,
    MANA_WQE_READ = 7,
    MANA_WQE_UD_RECEIVE = 8,
    MANA_WQE_RC_RECEIVE = 9,
    MANA_WQE_LOCAL_INVALIDATE = 10,
    MANA_WQE_REGISTER_MR = 11,
};

/* Fields of the first OOB word of every send. Software numbers the packets. */
#define MANA_SEND_TYPE MANA_BITS(0, 4)
#define MANA_SEND_FENCE MANA_BIT(5)
#define MANA_SEND_SIGNALED MANA_BIT(6)
#define MANA_SEND_SOLICITED MANA_BIT(7)
#define MANA_SEND_PSN MANA_BITS(8, 31)

#define MANA_PSN_MASK MANA_BITS(0, 23)

/*
 * A connected send. A write with immediate uses all of it (MANA_OOB_32); the others end after
 * the union (MANA_OOB_24). Immediates are numbers here, not network-order bytes.
 */
struct mana_send_oob {
    uint32_t control;  /* MANA_SEND_ fields */
    uint32_t sequence; /* 24 bits: 1 for the first WQE after RTS */
    union {
        struct {
            uint32_t immediate; /* or the key to invalidate */
        } send;
        struct {
            uint32_t address_high;
            uint32_t address_low;
            uint32_t rkey;
            uint32_t length;
        } rdma;
    };
    uint32_t write_immediate;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_send_oob, 32);
MANA_ASSERT_OFFSET(mana_send_oob, write_immediate, 24);

/* Zero in a receive. On the requester RQ it precedes the SGEs that a read fills. */
struct mana_receive_oob {
    uint32_t first_psn;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_receive_oob, 8);

/* A request with no SGE carries one with this address, key 0 and length 0. */
#define MANA_PLACEHOLDER_ADDRESS 1u

#define MANA_GSI_QKEY 0x80010000u

/* A datagram send. MANA_WQE_OOB_IN_SGE is set: the first SGE is a struct mana_address_vector. */
struct mana_ud_send_oob {
    uint32_t control; /* MANA_SEND_ fields */
    uint32_t peer_qpn;
    uint32_t qkey;
    uint32_t immediate;
    uint32_t reserved[2];
};
MANA_ASSERT_SIZE(mana_ud_send_oob, 24);

#define MANA_UD_MAX_DATA_SGES 2u
#define MANA_UD_HEADER_SIZE 40u /* network header that opens each receive buffer */

/*
 * An IPv6 address is reversed whole. An IPv4 address is reversed within bytes 12-15, and the
 * destination alone has ff ff in bytes 10-11.
 */
struct mana_address_vector {
    uint8_t destination_ip[16];
    uint8_t destination_mac[6]; /* reversed */
    uint16_t source_port;
    uint8_t source_ip[16];
    uint32_t flags; /* MANA_AV_ fields */
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_address_vector, 48);
MANA_ASSERT_OFFSET(mana_address_vector, flags, 40);

#define MANA_AV_HOP_LIMIT MANA_BITS(0, 7)
#define MANA_AV_DSCP MANA_BITS(20, 25)
#define MANA_AV_IPV6 MANA_BIT(31)

/* Follows an RC requester SQ's ring in the same region. Positions count WQE units. */
struct mana_rollback {
    uint32_t signature; /* MANA_ROLLBACK_SIGNATURE */
    uint32_t size;      /* of this structure */
    uint32_t left;      /* end of the last WQE retired */
    uint32_t right;     /* start of the newest WQE posted */
};
MANA_ASSERT_SIZE(mana_rollback, 16);

#define MANA_ROLLBACK_SIGNATURE 0x4b424c52u /* "RLBK" */
#define MANA_ROLLBACK_POSITION MANA_BITS(0, 26)
