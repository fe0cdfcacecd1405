/*
 * The PF commands that the software adapter adds to MANA's. No hardware has them.
 *
 * A driver asks for them by giving EXT_DRIVER_NAME as the first OS string when it verifies the
 * version. Only then does the adapter answer with EXT_SIGNATURE as the fourth PF flag word, so
 * stock drivers never see them. All are addressed to the RDMA device. The signature also promises
 * that commands in flight together are carried out in the order they were sent.
 *
 * Extended CQs and QPs are destroyed, and QPs modified, by MANA's own commands: 0x30009, 0x3000B
 * for every extended QP type, and 0x3000D. An extended QP takes only extended CQs, and the reverse.
 * Regions pass to the new object on success, as with MANA's. A region is re-registered by making a
 * new MR, which then replaces the old.
 */
#pragma once

#include <stdint.h>

#include "extension/counters.h"
#include "extension/fault.h"
#include "mana/message.h"

#define EXT_DRIVER_NAME "rnic"
#define EXT_SIGNATURE 0x3174786563696e72ULL /* "rnicext1" */

enum ext_command {
    EXT_QUERY_CAPABILITIES = 0x7e0001,
    EXT_CREATE_CQ,
    EXT_RESIZE_CQ,
    EXT_CREATE_QP,
    EXT_QUERY_QPS,
    EXT_CREATE_SRQ,
    EXT_MODIFY_SRQ,
    EXT_DESTROY_SRQ,
    EXT_READ_FAULTS,
    EXT_QUERY_COUNTERS,
    EXT_REPLACE_MR,
    EXT_RESIZE_SRQ,
    EXT_MODERATE_CQ,
    EXT_ATTACH_GROUP,
    EXT_DETACH_GROUP,
    EXT_CREATE_XRC_TARGET,
};

/* The software adapter's statuses, for MANA's commands too. Hardware's values are not public. */
enum ext_status {
    EXT_STATUS_INVALID = 0x7e01, /* a field is out of range */
    EXT_STATUS_NOT_FOUND,        /* a handle or id names nothing */
    EXT_STATUS_BUSY,             /* another object uses this one */
    EXT_STATUS_EXHAUSTED,        /* a limit is reached, or memory is short */
    EXT_STATUS_WRONG_STATE,
    EXT_STATUS_BAD_ADDRESS,    /* a page is not mapped for DMA */
    EXT_STATUS_ADDRESS_IN_USE, /* the RoCE UDP port is taken on this address */
};

enum ext_feature {
    EXT_FEATURE_COMPLETIONS =
        1 << 0, /* extended CQs, QPs and WQEs, inline data, solicited events */
    EXT_FEATURE_UD = 1 << 1,
    EXT_FEATURE_UC = 1 << 2,
    EXT_FEATURE_SRQ = 1 << 3,
    EXT_FEATURE_ATOMICS = 1 << 4,
    EXT_FEATURE_WINDOWS = 1 << 5, /* bind, local invalidate and send with invalidate */
    EXT_FEATURE_TIMESTAMPS = 1 << 6,
    EXT_FEATURE_RESIZE_CQ = 1 << 7,
    EXT_FEATURE_DRAIN = 1 << 8,
    EXT_FEATURE_FAULTS = 1 << 9,
    EXT_FEATURE_RESIZE_SRQ = 1 << 10,
    EXT_FEATURE_MODERATION = 1 << 11,
    EXT_FEATURE_FLUSH = 1 << 12, /* and atomic write */
    EXT_FEATURE_MULTICAST = 1 << 13,
    EXT_FEATURE_XRC = 1 << 14,
    EXT_FEATURE_PAGELESS_MRS = 1 << 20, /* see region.h */
};

/* EXT_QUERY_CAPABILITIES: a bare request. Limits not given here are those of 0x30001. */
struct ext_capabilities_response {
    struct mana_response header;
    uint64_t features;
    uint32_t max_cq_entries;
    uint32_t max_queue_wqes; /* in an SQ, RQ or SRQ */
    uint32_t max_send_sges;
    uint32_t max_receive_sges;
    uint32_t max_inline_bytes;
    uint32_t max_srqs;
    uint64_t max_message_bytes;
};

/* The response to each create. */
struct ext_create_response {
    struct mana_response header;
    uint64_t handle;
    uint32_t id;    /* the CQ id, the QPN (which is also the RQ id), or the SRQ's RQ id */
    uint32_t sq_id; /* QPs only */
};

enum ext_cq_flag {
    EXT_CQ_TIMESTAMPS = 1 << 0,
    EXT_CQ_IGNORE_OVERRUN = 1 << 1,
};

/* The region is the ring, then struct ext_cq_trailer. */
struct ext_create_cq_request {
    struct mana_request header;
    uint64_t region;
    uint32_t eq_id; /* 0: the CQ raises no completion events */
    uint32_t doorbell_page;
    uint32_t flags;
    uint32_t reserved;
};

/*
 * The adapter copies the unpolled entries to the start of the new ring and frees the old region, or
 * refuses with EXT_STATUS_INVALID if they do not fit. The program neither polls nor arms meanwhile.
 * `polled` starts from 0 again.
 */
struct ext_resize_cq_request {
    struct mana_request header;
    uint64_t cq;
    uint64_t region;
};

/*
 * Once armed, the CQ raises its event when it holds `count` entries, or `period_us` after the first
 * that would have raised it. A count of 0 is never reached, and a period of 0 ends moderation.
 */
struct ext_moderate_cq_request {
    struct mana_request header;
    uint64_t cq;
    uint16_t count, period_us;
    uint32_t reserved;
};

/*
 * `mr` keeps its handle and keys, and takes the domain, memory and access of `replacement`, which
 * is destroyed. Refused with EXT_STATUS_BUSY while a window is bound to either.
 */
struct ext_replace_mr_request {
    struct mana_request header;
    uint64_t mr;
    uint64_t replacement;
};

/* The numbers that verbs use. */
enum ext_qp_type {
    EXT_QP_RC = 2,
    EXT_QP_UC = 3,
    EXT_QP_UD = 4,
    EXT_QP_XRC_SEND = 9,
    EXT_QP_XRC_SRQ = 11, /* ours: it gives an SRQ a number, a domain and a CQ, and stays in RESET */
};

/* Each region is a bare ring. A stride is a power of two, from 32 bytes to EXT_WQE_MAX_SIZE. */
struct ext_create_qp_request {
    struct mana_request header;
    uint64_t pd;
    uint64_t send_cq;
    uint64_t receive_cq;
    uint64_t srq; /* 0: none */
    uint64_t sq_region;
    uint64_t rq_region; /* 0 with an SRQ */
    uint32_t sq_stride;
    uint32_t rq_stride;
    uint32_t type;
    uint32_t doorbell_page;
    uint32_t xrc_domain; /* of EXT_QP_XRC_SRQ: any number but 0, by which the driver knows it */
    uint32_t reserved;
};

/* An XRC receive queue pair, which has no queues and belongs to no context. */
struct ext_create_xrc_target_request {
    struct mana_request header;
    uint32_t xrc_domain;
    uint32_t reserved;
};

enum {
    EXT_GROUPS_MAX = 512,
    EXT_GROUP_QPS_MAX = 256, /* in each */
};

/* EXT_ATTACH_GROUP and EXT_DETACH_GROUP, for a UD queue pair. */
struct ext_group_request {
    struct mana_request header;
    uint64_t qp;
    uint8_t gid[16]; /* in wire order */
};

enum {
    EXT_QUERY_QPS_MAX = 48
};

/* Works for MANA's own QPs too. */
struct ext_query_qps_request {
    struct mana_request header;
    uint32_t count;
    uint32_t qpn[EXT_QUERY_QPS_MAX];
    uint32_t reserved;
};

struct ext_qp_report {
    uint32_t qpn;  /* 0: there is no such QP */
    uint8_t state; /* as in 0x3000D */
    uint8_t draining;
    uint16_t reserved;
    uint32_t send_psn;    /* of the next new request */
    uint32_t receive_psn; /* expected next */
    uint64_t counters[EXT_QP_COUNTERS];
};

struct ext_query_qps_response {
    struct mana_response header;
    struct ext_qp_report qps[EXT_QUERY_QPS_MAX];
};

struct ext_create_srq_request {
    struct mana_request header;
    uint64_t pd;
    uint64_t region;
    uint32_t stride;
    uint32_t doorbell_page;
};

/* EXT_MODIFY_SRQ and EXT_DESTROY_SRQ. */
struct ext_srq_request {
    struct mana_request header;
    uint64_t srq;
    uint32_t limit; /* modify: one event when a message leaves fewer receives; 0 disarms */
    uint32_t reserved;
};

/* The driver has copied the posted WQEs to the same positions in `region`. The old one is freed. */
struct ext_resize_srq_request {
    struct mana_request header;
    uint64_t srq;
    uint64_t region;
};

enum {
    EXT_READ_FAULTS_MAX = 32
};

/* EXT_READ_FAULTS: a bare request. Takes the oldest records; ask again if the response is full. */
struct ext_faults_response {
    struct mana_response header;
    uint32_t count;
    uint32_t lost; /* dropped since the last read, because the log was full */
    struct ext_fault faults[EXT_READ_FAULTS_MAX];
};

/* EXT_QUERY_COUNTERS: a bare request. */
struct ext_counters_response {
    struct mana_response header;
    uint64_t counters[EXT_PORT_COUNTERS];
};

_Static_assert(sizeof(struct ext_query_qps_response) <= 4096, "fits a hardware-channel buffer");
_Static_assert(sizeof(struct ext_faults_response) <= 4096, "fits a hardware-channel buffer");
