/* RDMA completion entries and the vendor codes of failures. */
#pragma once

#include "mana/queue.h"

/* Fields of the first word. */
#define MANA_CQE_TYPE MANA_BITS(0, 7)
#define MANA_CQE_VENDOR_CODE MANA_BITS(8, 17)

enum mana_cqe_type {
    MANA_CQE_NOP = 0,
    MANA_CQE_UD_SEND = 1, /* types 1 to 6 report what was received */
    MANA_CQE_UD_SEND_IMMEDIATE = 2,
    MANA_CQE_SEND = 3,
    MANA_CQE_SEND_IMMEDIATE = 4,
    MANA_CQE_SEND_INVALIDATE = 5,
    MANA_CQE_WRITE_IMMEDIATE = 6,
    MANA_CQE_PSN_REACHED = 7,
    MANA_CQE_LOCAL = 8,
    MANA_CQE_ERROR = 34,
};

#define MANA_CQE_MSN MANA_BITS(0, 23)
#define MANA_CQE_SYNDROME MANA_BITS(24, 31)
#define MANA_CQE_PSN MANA_BITS(0, 23)
#define MANA_CQE_OPCODE MANA_BITS(24, 31)
#define MANA_CQE_SOURCE_QPN MANA_BITS(0, 23)
#define MANA_CQE_UD_POSITION MANA_BITS(5, 31) /* in WQE units */

/* The views of struct mana_cqe's data. */
union mana_rdma_cqe {
    uint32_t data[MANA_CQE_DATA_WORDS];
    uint32_t control; /* MANA_CQE_TYPE, MANA_CQE_VENDOR_CODE */
    struct {
        uint32_t control;
        uint32_t length;
        uint32_t psn;
        uint32_t immediate; /* or the key invalidated */
        uint32_t position;  /* of the WQE, in bytes, free-running */
    } receive;
    struct {
        uint32_t control;
        uint32_t length; /* includes the 40-byte network header */
        uint32_t source_qpn;
        uint32_t immediate;
        uint32_t position;
    } ud_receive;
    struct {
        uint32_t control;
        uint32_t position; /* MANA_CQE_UD_POSITION */
    } ud_send;
    struct {
        uint32_t control;
        uint32_t acknowledge; /* MANA_CQE_MSN, MANA_CQE_SYNDROME */
        uint32_t psn;
    } psn_reached;
    struct {
        uint32_t control;
        uint32_t acknowledge; /* MANA_CQE_MSN, MANA_CQE_SYNDROME */
        uint32_t packet;      /* MANA_CQE_PSN, MANA_CQE_OPCODE */
        uint32_t responder_msn;
        uint32_t responder_psn;
    } error;
};
_Static_assert(sizeof(union mana_rdma_cqe) == 60, "mana_rdma_cqe");

/* The values are public. When hardware raises each is inferred. */
enum mana_vendor_code {
    MANA_ERROR_NONE = 0,

    /* A request that the responder refused. */
    MANA_ERROR_REQUEST_OPCODE = 0x003,
    MANA_ERROR_PACKET_LENGTH = 0x005,
    MANA_ERROR_REMOTE_KEY = 0x043,
    MANA_ERROR_REMOTE_RIGHTS = 0x083,
    MANA_ERROR_REMOTE_RANGE = 0x0c3,

    /* Placing received data. */
    MANA_ERROR_RECEIVE_TOO_SHORT = 0x102,
    MANA_ERROR_RECEIVE_WQE = 0x109,
    MANA_ERROR_WRONG_FUNCTION = 0x10b,
    MANA_ERROR_READ_RESPONSE_LENGTH = 0x10f,
    MANA_ERROR_NO_WQE = 0x111,
    MANA_ERROR_RECEIVE_KEY = 0x143,
    MANA_ERROR_RECEIVE_RIGHTS = 0x183,
    MANA_ERROR_RECEIVE_RANGE = 0x1c3,

    /* Faults of the receive pipeline that are fatal to the queue pair. */
    MANA_ERROR_RECEIVE_MISBEHAVING_CLIENT = 0x108,
    MANA_ERROR_RECEIVE_CLIENT_ID = 0x10a,
    MANA_ERROR_RECEIVE_BUS = 0x10c,
    MANA_ERROR_RECEIVE_WQE_KEY = 0x145,
    MANA_ERROR_RECEIVE_WQE_RIGHTS = 0x185,
    MANA_ERROR_RECEIVE_WQE_RANGE = 0x1c5,

    /* The peer's answer, or its silence. */
    MANA_ERROR_NAK_INVALID_REQUEST = 0x161,
    MANA_ERROR_NAK_ACCESS = 0x162,
    MANA_ERROR_NAK_OPERATION = 0x163,
    MANA_ERROR_RNR_RETRIES_EXCEEDED = 0x164,
    MANA_ERROR_RETRIES_EXCEEDED = 0x1c6,

    /* Fetching a send WQE and its data. */
    MANA_ERROR_CORRUPT_WQE = 0x201,
    MANA_ERROR_WQE_FETCH_RIGHTS = 0x202,
    MANA_ERROR_WQE_FETCH_RANGE = 0x203,
    MANA_ERROR_WQE_FETCH_KEY = 0x204,
    MANA_ERROR_WQE_FETCH_BUS = 0x205,
    MANA_ERROR_SEND_RIGHTS = 0x206,
    MANA_ERROR_SEND_RANGE = 0x207,
    MANA_ERROR_SEND_KEY = 0x208,
    MANA_ERROR_SEND_BUS = 0x209,
    MANA_ERROR_SEND_STATE = 0x20a,
    MANA_ERROR_MISBEHAVING_CLIENT = 0x20b,

    /* What a send WQE says. */
    MANA_ERROR_WQE_SIZE = 0x210,
    MANA_ERROR_WQE_FIELD = 0x211,
    MANA_ERROR_QP_STATE = 0x212,
    MANA_ERROR_SEND_PACKET_TYPE = 0x213,
    MANA_ERROR_SOURCE_GID = 0x214,
    MANA_ERROR_WQE_UNSUPPORTED = 0x215,
    MANA_ERROR_WQE_LENGTH = 0x216,
    MANA_ERROR_WQE_MTU = 0x217,
    MANA_ERROR_SEND_WRONG_FUNCTION = 0x218,

    /* Memory-management requests use the whole range. */
    MANA_ERROR_MEMORY_FIRST = 0x220,
    MANA_ERROR_MEMORY_INDEX = 0x221,
    MANA_ERROR_MEMORY_TAG = 0x222,
    MANA_ERROR_MEMORY_PD = 0x223,
    MANA_ERROR_MEMORY_RIGHTS = 0x224,
    MANA_ERROR_MEMORY_LENGTH = 0x226,
    MANA_ERROR_MEMORY_LAST = 0x227,

    MANA_ERROR_FLUSHED = 0x1c7,
    MANA_ERROR_SOFTWARE_FLUSH = 0xfff, /* too wide for a CQE: only a library reports it */
};
