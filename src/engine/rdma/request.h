/* A send work request, decoded from either mode's WQE, and the part of it that the peer sees. */
#pragma once

#include "engine/link/route.h"
#include "extension/fault.h"
#include "extension/wqe.h"
#include "mana/wqe.h"

enum operation {
    OPERATION_SEND,
    OPERATION_WRITE,
    OPERATION_READ,
    OPERATION_COMPARE_SWAP,
    OPERATION_FETCH_ADD,
    /* The rest put nothing on the wire and take no PSN. */
    OPERATION_INVALIDATE,
    OPERATION_BIND,
    OPERATION_MALFORMED, /* fails in its turn */
};

struct message {
    enum operation operation;
    bool has_immediate;
    bool invalidates; /* a send that invalidates the key in `immediate` */
    bool solicited;
    uint32_t immediate;
    uint32_t length; /* 8 for an atomic. A responder does not read it for a send. */
    uint32_t key;
    uint32_t psn; /* only reported */
    uint64_t address;
    uint64_t operand;
    uint64_t compare;
};

struct work_request {
    struct message message;
    bool signaled;
    bool fenced;
    uint32_t position; /* of its WQE */
    uint32_t packets;  /* how many PSNs it takes */
    const struct mana_sge *sges;
    uint32_t sge_count;
    const uint8_t *data; /* inline data, or NULL */
    struct {
        uint32_t qpn;
        uint32_t qkey;
        struct route path;
    } datagram;
    struct ext_fault fault; /* why it last failed here */
    union {                 /* our own copy, which `sges` and `data` point into */
        uint8_t bytes[MANA_SQ_WQE_MAX_SIZE];
        struct mana_wqe_header header;
        struct ext_send_wqe extended;
    } wqe;
};

static inline bool operation_is_local(enum operation operation)
{
    return operation >= OPERATION_INVALIDATE;
}

static inline bool operation_is_atomic(enum operation operation)
{
    return operation == OPERATION_COMPARE_SWAP || operation == OPERATION_FETCH_ADD;
}

/* Whether data comes back to the requester. */
static inline bool operation_pulls(enum operation operation)
{
    return operation == OPERATION_READ || operation_is_atomic(operation);
}

/* The WQE type that asks for this message, or EXT_FAULT_NO_OPERATION. */
uint8_t message_wqe_type(const struct message *message);
