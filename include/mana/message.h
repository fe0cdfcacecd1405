/* The hardware channel: how requests to the PF and its responses are framed and carried. */
#pragma once

#include "mana/field.h"

/* The buffer size that Linux uses in each direction, whatever the device announces. */
#define MANA_MESSAGE_MAX_SIZE 4096u

struct mana_message_header {
    uint32_t type; /* 0 */
    uint32_t code;
    uint16_t version; /* from 1; later versions append fields */
    uint16_t slot;    /* pairs a response with its request */
    uint32_t size;    /* of the whole message */
};
MANA_ASSERT_SIZE(mana_message_header, 16);

enum mana_device_type {
    MANA_DEVICE_NONE = 0,
    MANA_DEVICE_CHANNEL = 1,
    MANA_DEVICE_ETHERNET = 2,
    MANA_DEVICE_RDMA = 3,
};

struct mana_device_id {
    uint16_t type;
    uint16_t instance;
};

/* Opens every request. A command with no arguments is only this. */
struct mana_request {
    struct mana_message_header header;
    struct mana_message_header wanted; /* the response's code, version and largest size */
    struct mana_device_id device;
    uint32_t activity;
};
MANA_ASSERT_SIZE(mana_request, 40);
MANA_ASSERT_OFFSET(mana_request, device, 32);

/* Opens every response. A command with no results is answered with only this. */
struct mana_response {
    struct mana_message_header header;
    struct mana_device_id device;
    uint32_t activity;
    uint32_t status;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_response, 32);
MANA_ASSERT_OFFSET(mana_response, status, 24);

/* Every other status is a failure. Hardware's values for those are not public. */
#define MANA_STATUS_OK 0u
#define MANA_STATUS_MORE_ENTRIES 0x105u
#define MANA_STATUS_UNKNOWN_COMMAND 0xffffffffu

/* The OOB of a request's WQE, which has one SGE. */
struct mana_channel_oob {
    uint32_t reserved[2];
    uint32_t target_rq; /* 0 on a VF */
    uint32_t target_cq; /* 0 on a VF */
    uint32_t cq;
    uint32_t sq;
};
MANA_ASSERT_SIZE(mana_channel_oob, 24);

/* A request gives one CQE for the SQ, with no content, and one for the RQ with these words. */
#define MANA_CHANNEL_CQE_POSITION 3 /* of the receive WQE used, in bytes */
#define MANA_CHANNEL_CQE_LENGTH 6   /* of the response */
