/* The Ethernet data path: transmit requests, and completions in both directions. */
#pragma once

#include "mana/queue.h"

/*
 * The short form (MANA_OOB_8) is the first two words. For segmentation the WQE has
 * MANA_WQE_OOB_IN_SGE, the MSS as its data unit, and the headers alone in its first SGE.
 */
struct mana_transmit_oob {
    uint32_t control;
    uint32_t offsets;
    uint32_t vlan;
    uint32_t long_offsets;
    uint32_t reserved[2];
};
MANA_ASSERT_SIZE(mana_transmit_oob, 24);

/* control */
#define MANA_TX_LONG_FORM MANA_BITS(0, 1)
#define MANA_TX_IPV4 MANA_BIT(2)
#define MANA_TX_IPV6 MANA_BIT(3)
#define MANA_TX_IP_CHECKSUM MANA_BIT(4)
#define MANA_TX_TCP_CHECKSUM MANA_BIT(5)
#define MANA_TX_UDP_CHECKSUM MANA_BIT(6)
#define MANA_TX_NO_CQE MANA_BIT(7)
#define MANA_TX_CQ MANA_BITS(8, 31)

/* offsets */
#define MANA_TX_TRANSPORT_OFFSET MANA_BITS(0, 9) /* not set for UDP */
#define MANA_TX_SQ_HIGH MANA_BITS(10, 23)        /* the same bits of the SQ's id */
#define MANA_TX_VPORT_OFFSET MANA_BITS(24, 31)

/* vlan */
#define MANA_TX_INSERT_VLAN MANA_BIT(3)
#define MANA_TX_PRIORITY MANA_BITS(16, 18)
#define MANA_TX_DROP_ELIGIBLE MANA_BIT(19)
#define MANA_TX_VLAN_ID MANA_BITS(20, 31)

/* The first word of every CQE. */
#define MANA_ETHERNET_CQE_TYPE MANA_BITS(0, 5)
#define MANA_ETHERNET_CQE_COMPLETION MANA_BIT(6)

enum mana_ethernet_cqe_type {
    MANA_RX_OKAY = 1,
    MANA_RX_FENCE = 3, /* uses no WQE */
    MANA_RX_TRUNCATED = 4,
    MANA_TX_OKAY = 32,
    MANA_TX_SOURCE_DROP = 33,
    MANA_TX_MTU_DROP = 34,
    MANA_TX_INVALID_OOB = 35,
    MANA_TX_HEADER_ERROR = 37,
};

/* Words of a receive CQE. */
#define MANA_RX_CQE_FLAGS 1
#define MANA_RX_CQE_LENGTH 2 /* 16 bits */
#define MANA_RX_CQE_HASH 4
#define MANA_RX_CQE_POSITION 14

#define MANA_RX_VLAN_ID MANA_BITS(0, 11)
#define MANA_RX_TAGGED MANA_BIT(12)
#define MANA_RX_HASH_TYPE MANA_BITS(16, 24)
#define MANA_RX_IP_GOOD MANA_BIT(25)
#define MANA_RX_IP_BAD MANA_BIT(26)
#define MANA_RX_TCP_GOOD MANA_BIT(27)
#define MANA_RX_TCP_BAD MANA_BIT(28)
#define MANA_RX_UDP_GOOD MANA_BIT(29)
#define MANA_RX_UDP_BAD MANA_BIT(30)

/* What the hash covers: addresses, or those and the ports. */
enum mana_hash_type {
    MANA_HASH_IPV4 = 1 << 0,
    MANA_HASH_TCP_IPV4 = 1 << 1,
    MANA_HASH_UDP_IPV4 = 1 << 2,
    MANA_HASH_IPV6 = 1 << 3,
    MANA_HASH_TCP_IPV6 = 1 << 4,
    MANA_HASH_UDP_IPV6 = 1 << 5,
};
