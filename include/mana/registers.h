/* The PCI function's identity and BAR0: registers, doorbells and the shared-memory window. */
#pragma once

#include "mana/field.h"

#define MANA_PCI_VENDOR 0x1414
#define MANA_PCI_DEVICE_VF 0x00ba
#define MANA_PCI_DEVICE_PF 0x00b9  /* of a bare-metal host: see enum mana_pf_register */
#define MANA_PCI_DEVICE_PF2 0x00c1 /* the same, with the registers of a VF */
#define MANA_PCI_KINDS "a MANA virtual function (1414:00ba) or a physical one"

static inline _Bool mana_is_function(uint32_t vendor, uint32_t device)
{
    return vendor == MANA_PCI_VENDOR &&
           (device == MANA_PCI_DEVICE_VF || device == MANA_PCI_DEVICE_PF ||
            device == MANA_PCI_DEVICE_PF2);
}

#define MANA_PAGE_SHIFT 12
#define MANA_PAGE_SIZE 4096u

/* Offsets in BAR0. */
enum mana_register {
    MANA_REG_VERSION = 0x00,         /* 32 bits; all ones when the device is gone */
    MANA_REG_DOORBELL_OFFSET = 0x08, /* 64 bits: where doorbell page 0 is */
    MANA_REG_DOORBELL_STRIDE = 0x10, /* 16 bits: bytes from one page to the next */
    MANA_REG_WINDOW_OFFSET = 0x18,   /* 64 bits: where the shared-memory window is */
    MANA_REG_WINDOW_SIZE = 0x20,     /* 16 bits */
};

/* Where MANA_PCI_DEVICE_PF has the same things. */
enum mana_pf_register {
    MANA_PF_REG_WINDOW_OFFSET = 0x70, /* from the SR-IOV block, as its value is too */
    MANA_PF_REG_DOORBELL_OFFSET = 0xc8,
    MANA_PF_REG_DOORBELL_STRIDE = 0xd0,
    MANA_PF_REG_SRIOV_OFFSET = 0x108, /* 64 bits: where that block is */
};

#define MANA_VERSION_MICRO MANA_BITS(0, 15)
#define MANA_VERSION_MINOR MANA_BITS(16, 23)
#define MANA_VERSION_MAJOR MANA_BITS(24, 31)

/* Offsets in a doorbell page. Each takes one 64-bit store. */
enum mana_doorbell {
    MANA_DOORBELL_SQ = 0x000,
    MANA_DOORBELL_RQ = 0x400,
    MANA_DOORBELL_PSN = 0x408, /* names an RC requester RQ; the position is a PSN to report */
    MANA_DOORBELL_CQ = 0x800,
    MANA_DOORBELL_CQ_MODERATION = 0x820,
    MANA_DOORBELL_EQ = 0xff8,
};

#define MANA_DOORBELL_QUEUE MANA_BITS64(0, 23)
#define MANA_DOORBELL_WQE_COUNT                                                                    \
    MANA_BITS64(24, 31)                            /* RC RQ: those added. Other RQs: 0. PSN: 1.    \
                                                    */
#define MANA_DOORBELL_POSITION MANA_BITS64(32, 63) /* SQ, RQ: bytes produced, free-running */
#define MANA_DOORBELL_INDEX MANA_BITS64(32, 62)    /* CQ, EQ: consumer, mod 8 x entries */
#define MANA_DOORBELL_ARM MANA_BIT64(63)

/* The value that publishes a work queue's producer position. */
static inline uint64_t mana_doorbell_wq(uint32_t queue, uint32_t position)
{
    return MANA_PUT(MANA_DOORBELL_QUEUE, queue) | MANA_PUT(MANA_DOORBELL_POSITION, position);
}

/* The value that asks for a CQE once `psn` is acknowledged. */
static inline uint64_t mana_doorbell_psn(uint32_t requester_rq, uint32_t psn)
{
    return mana_doorbell_wq(requester_rq, psn) | MANA_PUT(MANA_DOORBELL_WQE_COUNT, 1);
}

/* The value that publishes the consumer counter of a CQ or EQ of `entries` entries. */
static inline uint64_t mana_doorbell_consumer(uint32_t queue, uint32_t consumer, uint32_t entries,
                                              _Bool arm)
{
    return MANA_PUT(MANA_DOORBELL_QUEUE, queue) |
           MANA_PUT(MANA_DOORBELL_INDEX, consumer & (8 * entries - 1)) |
           (arm ? MANA_DOORBELL_ARM : 0);
}

/* The hardware channel's rings, one page each, in the order that the window lists them. */
enum mana_window_ring {
    MANA_WINDOW_EQ,
    MANA_WINDOW_CQ,
    MANA_WINDOW_RQ,
    MANA_WINDOW_SQ,
    MANA_WINDOW_RINGS,
};

/* Written as eight 32-bit words in rising order; writing `header` hands it to the device. */
struct mana_window {
    uint8_t frame_low[MANA_WINDOW_RINGS][6]; /* bits 0-47 of each ring's frame number */
    uint16_t frame_high;                     /* bits 48-51, a nibble for each ring */
    uint16_t vector;
    uint32_t header;
};
MANA_ASSERT_SIZE(mana_window, 32);
MANA_ASSERT_OFFSET(mana_window, header, 28);

#define MANA_WINDOW_TYPE MANA_BITS(0, 2)
#define MANA_WINDOW_VERSION MANA_BITS(3, 5)
#define MANA_WINDOW_RESPONSE MANA_BIT(7)
#define MANA_WINDOW_STATUS MANA_BITS(8, 15)
#define MANA_WINDOW_RESET_VF MANA_BIT(24)
#define MANA_WINDOW_DEVICE_OWNS MANA_BIT(31)

enum mana_window_type {
    MANA_WINDOW_ESTABLISH = 1,
    MANA_WINDOW_DESTROY = 2,
    MANA_WINDOW_REPORT_TIMEOUT = 4,
};

/* Records a ring's page-aligned bus address in a zeroed window. */
static inline void mana_window_set_ring(struct mana_window *window, enum mana_window_ring ring,
                                        uint64_t address)
{
    uint64_t frame = address >> MANA_PAGE_SHIFT;

    for (unsigned i = 0; i < 6; i++)
        window->frame_low[ring][i] = (uint8_t)(frame >> (8 * i));
    window->frame_high |= (uint16_t)((frame >> 48) << (4 * ring));
}

/* Returns a ring's bus address. */
static inline uint64_t mana_window_ring(const struct mana_window *window,
                                        enum mana_window_ring ring)
{
    uint64_t frame = (uint64_t)((window->frame_high >> (4 * ring)) & 0xf) << 48;

    for (unsigned i = 0; i < 6; i++)
        frame |= (uint64_t)window->frame_low[ring][i] << (8 * i);
    return frame << MANA_PAGE_SHIFT;
}
