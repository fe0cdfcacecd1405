/* The port's counters, which the engine and the wire both add to. */
#pragma once

#include "extension/counters.h"
#include "mana/counters.h"

struct rdma;

/*
 * The engine counts messages, payload and errors, whatever carried them: MANA's TX_BYTES, RX_BYTES,
 * RX_SENDS, RX_WRITES, RX_READS, the *_ERROR, NAK_* and *_EXCEEDED counters. A carrier counts
 * packets, timeouts, RNR NAKs, duplicates and sequence faults.
 */
struct port_counters {
    uint64_t mana[MANA_PORT_COUNTERS];
    uint64_t extended[EXT_PORT_COUNTERS];
};

struct port_counters *rdma_counters(struct rdma *rdma);
