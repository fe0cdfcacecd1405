/* A send work request, decoded from either mode's WQE. */
#pragma once

#include "engine/link/route.h"
#include "engine/transport/work.h"
#include "extension/fault.h"
#include "extension/wqe.h"
#include "mana/wqe.h"

struct work_request {
    struct roce_request message;
    uint8_t type;   /* of its WQE, or EXT_FAULT_NO_OPERATION */
    bool malformed; /* and so a local operation that fails in its turn */
    bool signaled;
    uint32_t position; /* of its WQE */
    uint32_t packets;  /* how many PSNs it takes */
    const struct mana_sge *sges;
    const uint8_t *data; /* inline data, or NULL */
    struct {
        uint32_t qpn; /* or on XRC the SRQ's number */
        uint32_t qkey;
        struct route path;
    } datagram;
    struct ext_fault fault; /* why it last failed here */
    union {                 /* our own copy, which `sges` and `data` point into */
        uint8_t bytes[EXT_WQE_MAX_SIZE];
        struct mana_wqe_header header;
        struct ext_send_wqe extended;
    } wqe;
};

/* The WQE type that asks for this message, or EXT_FAULT_NO_OPERATION. */
uint8_t message_wqe_type(const struct roce_request *message);
