/* What all of MANA's rings share: event and completion entries, WQE headers and SGEs. */
#pragma once

#include "mana/field.h"

/* Each type has its own space of ids. */
enum mana_queue_type {
    MANA_QUEUE_SQ = 1,
    MANA_QUEUE_RQ = 2,
    MANA_QUEUE_CQ = 3,
    MANA_QUEUE_EQ = 4,
};

/* Rings are a power of two in size, at least this, and start zeroed. */
#define MANA_RING_MIN_SIZE 4096u

/* That of every EQ that Linux creates. */
#define MANA_EQ_SIZE (32u << 10)

/*
 * Both sides of an EQ or CQ of N entries count from N. An entry lies in slot counter mod N, and
 * its last word, written last and read first, carries the lap number.
 */
#define MANA_ENTRY_OWNER MANA_BITS(29, 31)
#define MANA_OWNER_LAPS 8u

/* The owner bits of the entry at `counter`. One less (mod 8) is empty; any other is overflow. */
static inline uint32_t mana_owner(uint32_t counter, uint32_t entries)
{
    return (counter >> __builtin_ctz(entries)) % MANA_OWNER_LAPS;
}

struct mana_eqe {
    uint32_t data[3];
    uint32_t info; /* MANA_EQE_TYPE, MANA_ENTRY_OWNER */
};
MANA_ASSERT_SIZE(mana_eqe, 16);

#define MANA_EQE_TYPE MANA_BITS(0, 7)

enum mana_eqe_type {
    MANA_EQE_COMPLETION = 3, /* MANA_EQE_CQ_ID */
    MANA_EQE_THROTTLE = 4,
    MANA_EQE_TEST = 64,
    MANA_EQE_CHANNEL_EQ = 129,   /* MANA_EQE_EQ_ID, MANA_EQE_DOORBELL */
    MANA_EQE_CHANNEL_DATA = 130, /* MANA_EQE_KEY (enum mana_channel_key), MANA_EQE_VALUE */
    MANA_EQE_CHANNEL_DONE = 131,
    MANA_EQE_FPGA_RECONFIGURE = 132,
    MANA_EQE_RECONFIGURE = 133, /* MANA_EQE_KEY (enum mana_reconfigure_key), MANA_EQE_VALUE */
    MANA_EQE_SERVICE = 134,     /* MANA_EQE_SERVICE_KIND */
    MANA_EQE_RESET_REQUEST = 135,
    MANA_EQE_QP_FATAL = 176, /* data[0] is the QP number */
};

/* Fields of data[0]. */
#define MANA_EQE_CQ_ID MANA_BITS(0, 23)
#define MANA_EQE_EQ_ID MANA_BITS(0, 15)
#define MANA_EQE_DOORBELL MANA_BITS(16, 31)
#define MANA_EQE_VALUE MANA_BITS(0, 23)
#define MANA_EQE_KEY MANA_BITS(24, 31)
#define MANA_EQE_SERVICE_KIND MANA_BITS(28, 31)

enum mana_channel_key {
    MANA_CHANNEL_CQ_ID = 1,
    MANA_CHANNEL_RQ_ID = 2,
    MANA_CHANNEL_SQ_ID = 3,
    MANA_CHANNEL_DEPTH = 4,
    MANA_CHANNEL_MAX_REQUEST = 5,
    MANA_CHANNEL_MAX_RESPONSE = 6,
    MANA_CHANNEL_CQ_LIMIT = 7, /* every CQ id is below it */
    MANA_CHANNEL_PD_ID = 8,
    MANA_CHANNEL_MEMORY_KEY = 9, /* for bus addresses in the channel's SGEs */
    MANA_CHANNEL_TARGET_RQ = 10, /* these two only on a physical function, for each request */
    MANA_CHANNEL_TARGET_CQ = 11,
};

enum mana_reconfigure_key {
    MANA_RECONFIGURE_TIMEOUT = 1, /* milliseconds */
    MANA_RECONFIGURE_LINK_UP = 2,
    MANA_RECONFIGURE_LINK_DOWN = 3,
};

enum mana_service_kind {
    MANA_SERVICE_RDMA_SUSPEND = 1,
    MANA_SERVICE_RDMA_RESUME = 2,
};

#define MANA_CQE_DATA_WORDS 15

struct mana_cqe {
    uint32_t data[MANA_CQE_DATA_WORDS];
    uint32_t info; /* MANA_CQE_QUEUE, MANA_CQE_IS_SQ, MANA_ENTRY_OWNER */
};
MANA_ASSERT_SIZE(mana_cqe, 64);

#define MANA_CQE_QUEUE MANA_BITS(0, 23)
#define MANA_CQE_IS_SQ MANA_BIT(24)

/* A WQE is this header, out-of-band (OOB) data and SGEs. It may wrap at any unit boundary. */
struct mana_wqe_header {
    uint32_t padding; /* MANA_WQE_PADDING_SGES, MANA_WQE_LAST_BYTES */
    uint32_t flags;   /* the other MANA_WQE_ fields */
};
MANA_ASSERT_SIZE(mana_wqe_header, 8);

#define MANA_WQE_PADDING_SGES MANA_BITS(0, 4) /* trailing SGEs, counted but unused */
#define MANA_WQE_LAST_BYTES MANA_BITS(24, 31)

#define MANA_WQE_SGE_COUNT MANA_BITS(0, 7)
#define MANA_WQE_OOB_CODE MANA_BITS(8, 10)
#define MANA_WQE_OOB_IN_SGE MANA_BIT(11)
#define MANA_WQE_CONSUME_CREDIT MANA_BIT(12)
#define MANA_WQE_FENCE MANA_BIT(13)
#define MANA_WQE_DATA_UNIT MANA_BITS(16, 29) /* path MTU or MSS, in bytes */
#define MANA_WQE_CHECK_SEQUENCE MANA_BIT(30)
#define MANA_WQE_INLINE MANA_BIT(31)

enum mana_oob_code {
    MANA_OOB_8 = 2,  /* SGEs at byte 16; the only form in an RQ */
    MANA_OOB_24 = 6, /* SGEs at byte 32 */
    MANA_OOB_32 = 7, /* SGEs at byte 48 */
};

#define MANA_WQE_UNIT 32u
#define MANA_SQ_WQE_MAX_SIZE 512u
#define MANA_RQ_WQE_MAX_SIZE 256u
#define MANA_SQ_MAX_SGES 30u
#define MANA_RQ_MAX_SGES 15u

struct mana_sge {
    uint64_t address;
    uint32_t key;
    uint32_t length;
};
MANA_ASSERT_SIZE(mana_sge, 16);

/* Where a WQE's SGEs start, or 0 for an OOB code that does not exist. */
static inline uint32_t mana_wqe_sge_offset(uint32_t oob_code)
{
    switch (oob_code) {
    case MANA_OOB_8:
        return 16;
    case MANA_OOB_24:
        return 32;
    case MANA_OOB_32:
        return 48;
    default:
        return 0;
    }
}

/* The ring bytes that a WQE takes. */
static inline uint32_t mana_wqe_size(uint32_t oob_code, uint32_t sge_count)
{
    uint32_t used = mana_wqe_sge_offset(oob_code) + sge_count * (uint32_t)sizeof(struct mana_sge);

    return (used + MANA_WQE_UNIT - 1) & ~(MANA_WQE_UNIT - 1);
}
