/* What a context's engines show the firmware, in memory that only those two share. */
#pragma once

#include "engine/link/directory.h"
#include "extension/counters.h"
#include "mana/counters.h"

enum {
    CONTEXT_QPS = 65536
};

/* Engines count messages, payload, retries and errors. Packets count where they meet a socket. */
struct port_counters {
    _Alignas(128) uint64_t mana[MANA_PORT_COUNTERS];
    uint64_t extended[EXT_PORT_COUNTERS];
};

struct qp_status {
    _Alignas(128) uint8_t state;
    uint8_t draining;
    uint8_t holds_ack;    /* for all before `receive_psn`: see rdma/held_ack.h */
    uint32_t send_psn;    /* of the next request to be fetched */
    uint32_t receive_psn; /* expected next */
    uint32_t receive_msn; /* for that ACK */
    uint64_t counters[EXT_QP_COUNTERS];
    /* The firmware writes how its packets are marked, for an engine that sends them itself. */
    uint16_t source_port;
    uint8_t hop_limit, traffic_class;
};

/* Written with plain stores, and believed only as far as it concerns its own context. */
struct context_status {
    struct port_counters counters[CONTEXT_ENGINES];
    struct qp_status qps[CONTEXT_QPS];
};

/*
 * A futex for each context's progress thread. Each user has a set, since whoever can wake a thread
 * can also keep it asleep. Between users the adapter passes a wake-up on.
 */
struct bells {
    struct {
        _Alignas(64) _Atomic uint32_t rings;
    } of_page[DIRECTORY_CONTEXTS];
};
