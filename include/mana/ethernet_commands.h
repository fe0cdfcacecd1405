/* PF commands addressed to the Ethernet device: virtual ports, their queues and steering. */
#pragma once

#include "mana/gdma_commands.h"

enum mana_ethernet_command {
    MANA_CMD_QUERY_ETHERNET = 0x20001,
    MANA_CMD_QUERY_STATISTICS = 0x20002,
    MANA_CMD_CONFIGURE_TRANSMIT = 0x20003,
    MANA_CMD_CREATE_WQ = 0x20004,
    MANA_CMD_DESTROY_WQ = 0x20005,
    MANA_CMD_FENCE_RQ = 0x20006, /* struct mana_handle_request */
    MANA_CMD_CONFIGURE_RECEIVE = 0x20007,
    MANA_CMD_QUERY_VPORT = 0x20008,
    /* For a physical function that is not `bare_metal`. */
    MANA_CMD_REGISTER_FILTER = 0x28000,
    MANA_CMD_DEREGISTER_FILTER = 0x28001, /* struct mana_handle_request */
    MANA_CMD_REGISTER_VPORT = 0x28003,
    MANA_CMD_DEREGISTER_VPORT = 0x28004, /* struct mana_handle_request */
};

#define MANA_ETHERNET_MAJOR 0
#define MANA_ETHERNET_MINOR 1
#define MANA_ETHERNET_MICRO 1

#define MANA_QUERY_ETHERNET_RESPONSE_VERSION 3
#define MANA_CREATE_WQ_REQUEST_VERSION 3
#define MANA_CREATE_WQ_RESPONSE_VERSION 2
#define MANA_CONFIGURE_RECEIVE_REQUEST_VERSION 2

#define MANA_RSS_KEY_SIZE 40
#define MANA_RSS_ENTRIES 64 /* for a driver that has not promised to take a vPort's own number */

struct mana_query_ethernet_request {
    struct mana_request request;
    uint64_t driver_flags[4];
    uint32_t major;
    uint32_t minor;
    uint32_t micro;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_query_ethernet_request, 88);

struct mana_query_ethernet_response {
    struct mana_response response;
    uint64_t pf_flags[4];
    uint16_t vports;
    uint8_t bare_metal;
    uint8_t reserved;
    uint32_t max_eqs;
    uint16_t frame_size; /* with the 14-byte header; 0 means 1514 */
    uint16_t reserved2[3];
};
MANA_ASSERT_SIZE(mana_query_ethernet_response, 80);
MANA_ASSERT_OFFSET(mana_query_ethernet_response, frame_size, 72);

struct mana_query_vport_request {
    struct mana_request request;
    uint32_t index;
};
MANA_ASSERT_SIZE(mana_query_vport_request, 44);

struct mana_query_vport_response {
    struct mana_response response;
    uint32_t max_sqs;
    uint32_t max_rqs;
    uint32_t rss_entries;
    uint32_t reserved;
    uint8_t mac[6]; /* not reversed */
    uint8_t reserved2[2];
    uint64_t vport;
};
MANA_ASSERT_SIZE(mana_query_vport_response, 64);

struct mana_configure_transmit_request {
    struct mana_request request;
    uint64_t vport;
    uint32_t pd_id;
    uint32_t doorbell;
};
MANA_ASSERT_SIZE(mana_configure_transmit_request, 56);

struct mana_configure_transmit_response {
    struct mana_response response;
    uint16_t vport_offset;
    uint8_t short_form_allowed;
    uint8_t reserved;
};
MANA_ASSERT_SIZE(mana_configure_transmit_response, 36);

#define MANA_NO_EQ 0xffffu

/* Version 1: later ones append interrupt moderation. On success the object owns both regions. */
struct mana_create_wq_request {
    struct mana_request request;
    uint64_t vport;
    uint32_t type; /* MANA_QUEUE_SQ or MANA_QUEUE_RQ */
    uint32_t reserved;
    uint64_t wq_region;
    uint64_t cq_region;
    uint32_t wq_size;
    uint32_t cq_size;
    uint32_t moderation_context;
    uint32_t eq_id; /* or MANA_NO_EQ */
};
MANA_ASSERT_SIZE(mana_create_wq_request, 88);

struct mana_create_wq_response {
    struct mana_response response;
    uint32_t wq_id;
    uint32_t cq_id;
    uint64_t handle;
};
MANA_ASSERT_SIZE(mana_create_wq_response, 48);

/* The versions that Linux sends and wants. Zeros ask for no moderation. */
struct mana_create_wq_request_v3 {
    struct mana_create_wq_request v1;
    uint64_t moderation;
};
MANA_ASSERT_SIZE(mana_create_wq_request_v3, 96);

struct mana_create_wq_response_v2 {
    struct mana_create_wq_response v1;
    uint64_t moderation;
};
MANA_ASSERT_SIZE(mana_create_wq_response_v2, 56);

struct mana_destroy_wq_request {
    struct mana_request request;
    uint32_t type;
    uint32_t reserved;
    uint64_t handle;
};
MANA_ASSERT_SIZE(mana_destroy_wq_request, 56);

#define MANA_SETTING_UNCHANGED 0xffffffffu

/* Version 1: later ones append fields. The table of RQ handles lies at `table_offset`. */
struct mana_configure_receive_request {
    struct mana_request request;
    uint64_t vport;
    uint16_t table_entries;
    uint16_t table_offset;
    uint32_t receive; /* 0, 1 or MANA_SETTING_UNCHANGED */
    uint32_t rss;     /* likewise */
    uint8_t update_default;
    uint8_t update_key;
    uint8_t update_table;
    uint8_t reserved;
    uint64_t default_rq;
    uint8_t key[MANA_RSS_KEY_SIZE];
};
MANA_ASSERT_SIZE(mana_configure_receive_request, 112);

/* As mana_ib sends it. */
struct mana_configure_receive_request_v2 {
    struct mana_configure_receive_request v1;
    uint8_t coalesce; /* a CQE may stand for four frames */
    uint8_t reserved[7];
    uint64_t table[MANA_RSS_ENTRIES];
};
MANA_ASSERT_OFFSET(mana_configure_receive_request_v2, table, 120);

struct mana_configure_receive_response {
    struct mana_response response;
    uint32_t coalescing_ns;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_configure_receive_response, 40);

/* This and the next are answered with a struct mana_handle_response. */
struct mana_register_vport_request {
    struct mana_request request;
    uint16_t function; /* 1 */
    uint8_t is_default;
    uint8_t reserved;
    uint8_t any_ether_type;
    uint8_t reserved2[3];
};
MANA_ASSERT_SIZE(mana_register_vport_request, 48);

struct mana_register_filter_request {
    struct mana_request request;
    uint64_t vport;
    uint8_t mac[6];
    uint8_t reserved[18];
};
MANA_ASSERT_SIZE(mana_register_filter_request, 72);

/* Indexes of the counters, and of their bits in the mask. Those left out count errors. */
enum mana_statistic {
    MANA_STAT_RX_NO_WQE = 0,
    MANA_STAT_RX_VPORT_DISABLED = 1,
    MANA_STAT_RX_BYTES = 2,
    MANA_STAT_RX_UNICAST = 3, /* packets, then bytes, like the other classes */
    MANA_STAT_RX_BROADCAST = 5,
    MANA_STAT_RX_MULTICAST = 7,
    MANA_STAT_TX_BYTES = 19,
    MANA_STAT_TX_UNICAST = 20,
    MANA_STAT_TX_BROADCAST = 22,
    MANA_STAT_TX_MULTICAST = 24,
    MANA_STAT_TX_GDMA_ERRORS = 26,
    MANA_STATISTICS = 27,
};

struct mana_query_statistics_request {
    struct mana_request request;
    uint64_t mask;
};
MANA_ASSERT_SIZE(mana_query_statistics_request, 48);

struct mana_query_statistics_response {
    struct mana_response response;
    uint64_t mask;
    uint64_t counters[MANA_STATISTICS];
};
MANA_ASSERT_SIZE(mana_query_statistics_response, 256);
