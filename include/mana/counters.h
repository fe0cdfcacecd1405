/* The RDMA device's port and congestion counters, as the PF reports them. */
#pragma once

#include "mana/message.h"

enum mana_port_counter {
    MANA_COUNTER_REQUESTER_TIMEOUT,
    MANA_COUNTER_REQUESTER_SEQUENCE_NAK,
    MANA_COUNTER_REQUESTER_RNR_NAK,
    MANA_COUNTER_RESPONDER_RNR_NAK,
    MANA_COUNTER_OUT_OF_SEQUENCE,
    MANA_COUNTER_DUPLICATE_REQUEST,
    MANA_COUNTER_IMPLICIT_NAK,
    MANA_COUNTER_READ_RESPONSE_MISMATCH,
    MANA_COUNTER_NAK_INVALID_REQUEST,
    MANA_COUNTER_NAK_ACCESS,
    MANA_COUNTER_NAK_OPERATION,
    MANA_COUNTER_NAK_INVALID_READ,
    MANA_COUNTER_LOCAL_LENGTH_ERROR,
    MANA_COUNTER_LOCAL_PROTECTION_ERROR,
    MANA_COUNTER_REMOTE_ACCESS_ERROR,
    MANA_COUNTER_LOCAL_QP_ERROR,
    MANA_COUNTER_MALFORMED_WQE,
    MANA_COUNTER_HARDWARE_ERROR,
    MANA_COUNTER_RNR_RETRIES_EXCEEDED,
    MANA_COUNTER_RETRIES_EXCEEDED,
    MANA_COUNTER_FATAL_ERRORS,
    MANA_COUNTER_CNPS_RECEIVED,
    MANA_COUNTER_QPS_CONGESTED,
    MANA_COUNTER_RATE_INCREASES,
    MANA_COUNTER_QPS_RECOVERED,
    MANA_COUNTER_CURRENT_RATE,
    MANA_COUNTER_DUPLICATES_RECEIVED,
    MANA_COUNTER_TX_BYTES,
    MANA_COUNTER_RX_BYTES,
    MANA_COUNTER_RX_SENDS,
    MANA_COUNTER_RX_WRITES,
    MANA_COUNTER_RX_READS,
    MANA_COUNTER_TX_PACKETS,
    MANA_COUNTER_RX_PACKETS,
    MANA_PORT_COUNTERS,
};

struct mana_port_counters_response {
    struct mana_response response;
    uint64_t counters[MANA_PORT_COUNTERS];
};
MANA_ASSERT_SIZE(mana_port_counters_response, 304);

struct mana_device_counters_response {
    struct mana_response response;
    uint32_t cnps_sent;
    uint32_t ecn_marks_received;
    uint32_t reserved;
    uint32_t cnps_received;
    uint32_t congested_events;
    uint32_t recovered_events;
    uint32_t rate_increase_events;
    uint32_t reserved2;
};
MANA_ASSERT_SIZE(mana_device_counters_response, 64);
