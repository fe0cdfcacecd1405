/* PF commands addressed to the RDMA device: the adapter, addresses, CQs and queue pairs. */
#pragma once

#include "mana/memory_commands.h"

enum mana_rdma_command {
    MANA_CMD_QUERY_CAPABILITIES = 0x30001,
    MANA_CMD_CREATE_ADAPTER = 0x30002,
    MANA_CMD_DESTROY_ADAPTER = 0x30003, /* struct mana_handle_request */
    MANA_CMD_CONFIGURE_IP = 0x30004,
    MANA_CMD_CONFIGURE_MAC = 0x30005,
    MANA_CMD_CREATE_UD_QP = 0x30006,
    MANA_CMD_DESTROY_UD_QP = 0x30007, /* struct mana_destroy_request */
    MANA_CMD_CREATE_CQ = 0x30008,
    MANA_CMD_DESTROY_CQ = 0x30009, /* struct mana_destroy_request */
    MANA_CMD_CREATE_RC_QP = 0x3000a,
    MANA_CMD_DESTROY_QP = 0x3000b, /* RC or UC: struct mana_destroy_request */
    MANA_CMD_MODIFY_QP = 0x3000d,
    MANA_CMD_CREATE_UC_QP = 0x30020,
    MANA_CMD_QUERY_PORT_COUNTERS = 0x30022,   /* struct mana_handle_request */
    MANA_CMD_QUERY_DEVICE_COUNTERS = 0x30023, /* struct mana_handle_request */
};

/* The message versions that these layouts are, where that is not 1. */
#define MANA_CAPABILITIES_RESPONSE_VERSION 4
#define MANA_CREATE_ADAPTER_REQUEST_VERSION 2
#define MANA_MODIFY_QP_REQUEST_VERSION 3
#define MANA_PORT_COUNTERS_RESPONSE_VERSION 2

/* Limits that no command reports. */
#define MANA_MAX_GIDS 16
#define MANA_MAX_MESSAGE_LENGTH (16u << 20)
#define MANA_DEFAULT_PKEY 0xffff

#define MANA_FEATURE_ERROR_CQES MANA_BIT64(4)
#define MANA_FEATURE_DEVICE_COUNTERS MANA_BIT64(5)
#define MANA_FEATURE_PORT_PER_VPORT MANA_BIT64(6)

struct mana_capabilities_response {
    struct mana_response response;
    uint32_t max_sq_id;
    uint32_t max_rq_id;
    uint32_t max_cq_id;
    uint32_t max_qps;
    uint32_t max_cqs;
    uint32_t max_mrs;
    uint32_t max_pds;
    uint32_t max_inbound_reads;
    uint32_t max_outbound_reads;
    uint32_t max_mws;
    uint32_t max_srqs;
    uint32_t max_requester_sq_size; /* bytes, like the next three */
    uint32_t max_responder_sq_size;
    uint32_t max_requester_rq_size;
    uint32_t max_responder_rq_size;
    uint32_t max_send_sges;
    uint32_t max_receive_sges;
    uint32_t max_inline;
    uint64_t features;
};
MANA_ASSERT_SIZE(mana_capabilities_response, 112);
MANA_ASSERT_OFFSET(mana_capabilities_response, max_requester_sq_size, 76);

#define MANA_ADAPTER_WANT_ERROR_CQES MANA_BIT64(1)

/* Answered with a struct mana_handle_response. */
struct mana_create_adapter_request {
    struct mana_request request;
    uint32_t fatal_eq_id;
    uint32_t reserved;
    uint64_t features;
};
MANA_ASSERT_SIZE(mana_create_adapter_request, 56);

struct mana_destroy_request {
    struct mana_request request;
    uint64_t adapter;
    uint64_t handle;
};
MANA_ASSERT_SIZE(mana_destroy_request, 56);

enum mana_address_operation {
    MANA_ADDRESS_ADD = 1,
    MANA_ADDRESS_REMOVE = 2,
};

enum mana_address_family {
    MANA_FAMILY_IPV4 = 1,
    MANA_FAMILY_IPV6 = 2,
};

struct mana_configure_ip_request {
    struct mana_request request;
    uint64_t adapter;
    uint32_t operation;
    uint32_t family;
    uint8_t gid[16]; /* reversed */
};
MANA_ASSERT_SIZE(mana_configure_ip_request, 72);

struct mana_configure_mac_request {
    struct mana_request request;
    uint64_t adapter;
    uint32_t operation;
    uint8_t mac[6]; /* reversed */
    uint8_t reserved[6];
};
MANA_ASSERT_SIZE(mana_configure_mac_request, 64);

/* The CQ's size is its region's length. On success the CQ owns the region. */
struct mana_create_cq_request {
    struct mana_request request;
    uint64_t adapter;
    uint64_t region;
    uint32_t eq_id;
    uint32_t doorbell;
};
MANA_ASSERT_SIZE(mana_create_cq_request, 64);

struct mana_create_cq_response {
    struct mana_response response;
    uint64_t handle;
    uint32_t id;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_create_cq_response, 48);

struct mana_qp_limits {
    uint32_t send_wrs;
    uint32_t receive_wrs;
    uint32_t send_sges;
    uint32_t receive_sges;
};

/*
 * A queue pair has an aligned block of four SQ ids and one of four RQ ids. Its number is its
 * responder RQ's id; the GSI queue pair's is 1. On success it owns its regions.
 */
#define MANA_QP_ID_BLOCK 4u
#define MANA_GSI_QPN 1u

enum mana_ud_type {
    MANA_QP_GSI = 1,
    MANA_QP_UD = 4,
};

enum mana_ud_queue {
    MANA_UD_SQ,
    MANA_UD_RQ,
    MANA_UD_QUEUES,
};

struct mana_create_ud_qp_request {
    struct mana_request request;
    uint64_t adapter;
    uint64_t pd;
    uint64_t send_cq;
    uint64_t receive_cq;
    uint64_t regions[MANA_UD_QUEUES];
    uint32_t type; /* enum mana_ud_type */
    uint32_t doorbell;
    struct mana_qp_limits limits;
};
MANA_ASSERT_SIZE(mana_create_ud_qp_request, 112);

struct mana_create_ud_qp_response {
    struct mana_response response;
    uint64_t handle;
    uint32_t ids[MANA_UD_QUEUES];
};
MANA_ASSERT_SIZE(mana_create_ud_qp_response, 48);

enum mana_rc_queue {
    MANA_RC_REQUESTER_SQ, /* id 0 mod 4; a struct mana_rollback follows the ring */
    MANA_RC_RESPONDER_SQ, /* id 1 mod 4; the device's own */
    MANA_RC_MEMORY_SQ,    /* id 2 mod 4; absent with MANA_RC_NO_MEMORY_SQ */
    MANA_RC_REQUESTER_RQ, /* id 1 mod 4; where read data lands */
    MANA_RC_RESPONDER_RQ, /* id 0 mod 4 */
    MANA_RC_QUEUES,
};

#define MANA_RC_NO_MEMORY_SQ MANA_BIT64(1)

struct mana_create_rc_qp_request {
    struct mana_request request;
    uint64_t adapter;
    uint64_t pd;
    uint64_t send_cq;
    uint64_t receive_cq;
    uint64_t regions[MANA_RC_QUEUES];
    uint64_t reserved[2];
    uint64_t flags;
    uint32_t doorbell;
    struct mana_qp_limits limits;
    uint32_t reserved2;
};
MANA_ASSERT_SIZE(mana_create_rc_qp_request, 160);
MANA_ASSERT_OFFSET(mana_create_rc_qp_request, flags, 128);
MANA_ASSERT_OFFSET(mana_create_rc_qp_request, limits, 140);

struct mana_create_rc_qp_response {
    struct mana_response response;
    uint64_t handle;
    uint32_t ids[MANA_RC_QUEUES];
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_create_rc_qp_response, 64);

enum mana_uc_queue {
    MANA_UC_SQ,
    MANA_UC_RQ,
    MANA_UC_MEMORY_SQ,
    MANA_UC_QUEUES,
};

struct mana_create_uc_qp_request {
    struct mana_request request;
    uint64_t adapter;
    uint64_t pd;
    uint64_t send_cq;
    uint64_t receive_cq;
    uint64_t regions[MANA_UC_QUEUES];
    uint64_t flags;
    uint32_t doorbell;
    struct mana_qp_limits limits;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_create_uc_qp_request, 128);
MANA_ASSERT_OFFSET(mana_create_uc_qp_request, limits, 108);

struct mana_create_uc_qp_response {
    struct mana_response response;
    uint64_t handle;
    uint32_t ids[MANA_UC_QUEUES];
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_create_uc_qp_response, 56);

/* A connected queue pair's path. GIDs and MACs are reversed. */
struct mana_path {
    uint8_t source_gid[16];
    uint8_t destination_gid[16];
    uint8_t source_mac[6];
    uint8_t destination_mac[6];
    uint8_t source_family;
    uint8_t destination_family;
    uint8_t hop_limit;
    uint8_t dscp;
    uint16_t source_port;
    uint16_t destination_port;
    uint32_t flow_label;
};
MANA_ASSERT_SIZE(mana_path, 56);

/* Mask, state, MTU and access hold the verbs values. Fields outside the mask may hold anything. */
struct mana_modify_qp_request {
    struct mana_request request;
    uint64_t adapter;
    uint64_t qp;
    uint64_t mask;
    uint32_t state;
    uint32_t path_mtu;
    uint32_t receive_psn;
    uint32_t send_psn;
    uint32_t peer_qpn;
    uint32_t responder_reads;
    uint32_t retries;
    uint32_t rnr_retries;
    uint32_t rnr_timer;
    uint32_t rate_limit;
    struct mana_path path;
    uint64_t reserved;
    uint32_t qkey;
    uint32_t access;
    uint8_t ack_timeout;
    uint8_t requester_reads;
    uint8_t reserved2[6];
};
MANA_ASSERT_SIZE(mana_modify_qp_request, 184);
MANA_ASSERT_OFFSET(mana_modify_qp_request, path, 104);
MANA_ASSERT_OFFSET(mana_modify_qp_request, qkey, 168);
MANA_ASSERT_OFFSET(mana_modify_qp_request, requester_reads, 177);
