/* PF commands for the function as a whole: devices, event queues, doorbells and DMA regions. */
#pragma once

#include "mana/message.h"

enum mana_gdma_command {
    MANA_CMD_VERIFY_VERSION = 1,
    MANA_CMD_QUERY_RESOURCES = 2,
    MANA_CMD_LIST_DEVICES = 3,
    MANA_CMD_REGISTER_DEVICE = 4,
    MANA_CMD_DEREGISTER_DEVICE = 5,
    MANA_CMD_TEST_EQ = 10,
    MANA_CMD_CREATE_QUEUE = 12,
    MANA_CMD_DISABLE_QUEUE = 13,
    MANA_CMD_ALLOCATE_DOORBELL = 22,
    MANA_CMD_FREE_DOORBELL = 24,
    MANA_CMD_CREATE_REGION = 25,
    MANA_CMD_ADD_PAGES = 26,
    MANA_CMD_DESTROY_REGION = 27, /* struct mana_handle_request */
    MANA_CMD_MOVE_EQ = 81,
    MANA_CMD_CHANNEL_TIMEOUT = 84,
};

/* The request of every command whose only argument is a handle. No valid handle is 0. */
struct mana_handle_request {
    struct mana_request request;
    uint64_t handle;
};
MANA_ASSERT_SIZE(mana_handle_request, 48);

/* The response of every command whose only result is a handle. */
struct mana_handle_response {
    struct mana_response response;
    uint64_t handle;
};
MANA_ASSERT_SIZE(mana_handle_response, 40);

#define MANA_PROTOCOL_VERSION 1
#define MANA_OS_LINUX 0x10
#define MANA_OS_OTHER 0x30

/* driver_flags[0]: what the driver promises to handle. */
#define MANA_DRIVER_TIMEOUT_CHANGES MANA_BIT64(3)
#define MANA_DRIVER_VARIABLE_RSS_TABLE MANA_BIT64(5)
#define MANA_DRIVER_LINK_EVENTS MANA_BIT64(6)
#define MANA_DRIVER_DEVICE_LIST_HOLES MANA_BIT64(11)
#define MANA_DRIVER_SELF_RESET MANA_BIT64(14)
#define MANA_DRIVER_RECONFIGURE_EVENT MANA_BIT64(17)
#define MANA_DRIVER_THROTTLE_EVENTS MANA_BIT64(32)

/* pf_flags[0]: what the device offers. */
#define MANA_PF_CHANNEL_TIMEOUT MANA_BIT64(3)
#define MANA_PF_HUGE_PAGES MANA_BIT64(4)
#define MANA_PF_RESET_REQUESTS MANA_BIT64(7)
#define MANA_PF_CQ_MODERATION MANA_BIT64(15)

struct mana_verify_version_request {
    struct mana_request request;
    uint64_t protocol_min;
    uint64_t protocol_max;
    uint64_t driver_flags[4];
    uint64_t driver_version;
    uint32_t os_type;
    uint32_t reserved;
    uint32_t os_version[4];
    uint64_t reserved2;
    char os_text[4][128];
};
MANA_ASSERT_SIZE(mana_verify_version_request, 640);
MANA_ASSERT_OFFSET(mana_verify_version_request, os_type, 96);
MANA_ASSERT_OFFSET(mana_verify_version_request, os_text, 128);

struct mana_verify_version_response {
    struct mana_response response;
    uint64_t protocol;
    uint64_t pf_flags[4];
};
MANA_ASSERT_SIZE(mana_verify_version_response, 72);

struct mana_query_resources_response {
    struct mana_response response;
    uint32_t status;
    uint32_t max_sqs;
    uint32_t max_rqs;
    uint32_t max_cqs;
    uint32_t max_eqs;
    uint32_t max_doorbells;
    uint32_t max_memory_keys;
    uint32_t max_moderation_contexts;
    uint32_t max_moderated_cqs;
    uint32_t max_vectors;
};
MANA_ASSERT_SIZE(mana_query_resources_response, 72);

#define MANA_MAX_DEVICES 64

struct mana_list_devices_response {
    struct mana_response response;
    uint32_t count;
    uint32_t reserved;
    struct mana_device_id devices[MANA_MAX_DEVICES]; /* zero entries are holes, not counted */
};
MANA_ASSERT_SIZE(mana_list_devices_response, 296);

/* Registering and deregistering act on the device that the request's header names. */
struct mana_register_device_response {
    struct mana_response response;
    uint32_t pd_id;
    uint32_t memory_key; /* for bus addresses */
    uint32_t doorbell;
};
MANA_ASSERT_SIZE(mana_register_device_response, 44);

struct mana_test_eq_request {
    struct mana_request request;
    uint32_t eq_id;
};
MANA_ASSERT_SIZE(mana_test_eq_request, 44);

/* Only EQs are made this way. On success the queue owns the region. */
struct mana_create_queue_request {
    struct mana_request request;
    uint32_t type; /* enum mana_queue_type */
    uint32_t reserved;
    uint32_t pd_id;
    uint32_t doorbell;
    uint64_t region;
    uint32_t reserved2;
    uint32_t size; /* bytes */
    uint32_t log2_throttle;
    uint32_t vector;
    uint32_t reserved3[4];
};
MANA_ASSERT_SIZE(mana_create_queue_request, 96);
MANA_ASSERT_OFFSET(mana_create_queue_request, region, 56);
MANA_ASSERT_OFFSET(mana_create_queue_request, vector, 76);

struct mana_create_queue_response {
    struct mana_response response;
    uint32_t id;
};
MANA_ASSERT_SIZE(mana_create_queue_response, 36);

struct mana_disable_queue_request {
    struct mana_request request;
    uint32_t type;
    uint32_t id;
    uint32_t release; /* 1 */
};
MANA_ASSERT_SIZE(mana_disable_queue_request, 52);

#define MANA_RESOURCE_DOORBELL_PAGE 27

struct mana_allocate_doorbell_request {
    struct mana_request request;
    uint32_t resource;  /* MANA_RESOURCE_DOORBELL_PAGE */
    uint32_t count;     /* 1 */
    uint32_t alignment; /* in 4 KiB pages */
    uint32_t search_start;
};
MANA_ASSERT_SIZE(mana_allocate_doorbell_request, 56);

struct mana_allocate_doorbell_response {
    struct mana_response response;
    uint32_t doorbell;
};
MANA_ASSERT_SIZE(mana_allocate_doorbell_response, 36);

struct mana_free_doorbell_request {
    struct mana_request request;
    uint32_t resource;
    uint32_t count;
    uint32_t doorbell;
};
MANA_ASSERT_SIZE(mana_free_doorbell_request, 52);

/* A page type is log2(page size) - 12. These masks have a bit for each page size allowed. */
#define MANA_PAGE_SIZES MANA_BITS64(12, 21)
#define MANA_HUGE_PAGE_SIZES (MANA_BIT64(22) | MANA_BITS64(30, 31)) /* MANA_PF_HUGE_PAGES */

/*
 * Each message that leaves pages outstanding, this one included, is answered
 * MANA_STATUS_MORE_ENTRIES. The response is a struct mana_handle_response in either case.
 */
struct mana_create_region_request {
    struct mana_request request;
    uint64_t length;
    uint32_t offset; /* in the first page */
    uint32_t page_type;
    uint32_t total_pages;
    uint32_t page_count; /* in this message */
    uint64_t pages[];
};
MANA_ASSERT_SIZE(mana_create_region_request, 64);

struct mana_add_pages_request {
    struct mana_request request;
    uint64_t region;
    uint32_t page_count;
    uint32_t reserved;
    uint64_t pages[];
};
MANA_ASSERT_SIZE(mana_add_pages_request, 56);

struct mana_move_eq_request {
    struct mana_request request;
    uint32_t eq_id;
    uint32_t vector;
    uint32_t reserved[2];
};
MANA_ASSERT_SIZE(mana_move_eq_request, 56);

struct mana_channel_timeout_request {
    struct mana_request request;
    uint32_t milliseconds;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_channel_timeout_request, 48);

struct mana_channel_timeout_response {
    struct mana_response response;
    uint32_t milliseconds;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_channel_timeout_response, 40);
