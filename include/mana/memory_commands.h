/* PF commands for protection domains, memory regions, windows and device memory. */
#pragma once

#include "mana/gdma_commands.h"

/* Linux sends these with no device id. Each destroy is a struct mana_handle_request. */
enum mana_memory_command {
    MANA_CMD_CREATE_PD = 29,
    MANA_CMD_DESTROY_PD = 30,
    MANA_CMD_CREATE_MR = 31,
    MANA_CMD_DESTROY_MR = 32,
    MANA_CMD_ALLOCATE_DM = 96,
    MANA_CMD_DESTROY_DM = 97,
};

#define MANA_CREATE_MR_REQUEST_VERSION 2

#define MANA_PD_ALLOW_RAW_MR MANA_BIT(0)
#define MANA_PD_SHORT_NUMBER MANA_BIT(2)

struct mana_create_pd_request {
    struct mana_request request;
    uint32_t flags;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_create_pd_request, 48);

struct mana_create_pd_response {
    struct mana_response response;
    uint64_t handle;
    uint32_t pd_id;
    uint32_t reserved;
};
MANA_ASSERT_SIZE(mana_create_pd_response, 48);

enum mana_mr_kind {
    MANA_MR_RAW = 1, /* reaches every bus address, so no client may hold one */
    MANA_MR_VIRTUAL = 2,
    MANA_MR_ZERO_BASED = 4,
    MANA_MR_DEVICE_MEMORY = 5,
    MANA_MR_WINDOW_1 = 6,
    MANA_MR_WINDOW_2 = 7,
};

/* These are not the verbs values. */
#define MANA_ACCESS_LOCAL_READ MANA_BIT(0)
#define MANA_ACCESS_LOCAL_WRITE MANA_BIT(1)
#define MANA_ACCESS_REMOTE_READ MANA_BIT(2)
#define MANA_ACCESS_REMOTE_WRITE MANA_BIT(3)
#define MANA_ACCESS_REMOTE_ATOMIC MANA_BIT(4)
#define MANA_ACCESS_BIND MANA_BIT(5)

/* On success the MR owns the region. */
struct mana_create_mr_request {
    struct mana_request request;
    uint64_t pd;
    uint32_t kind; /* enum mana_mr_kind */
    uint32_t reserved;
    union {
        struct {
            uint64_t region;
            uint64_t address;
            uint32_t access;
        } virt;
        struct {
            uint64_t region;
            uint32_t access;
        } zero_based;
        struct {
            uint64_t handle;
            uint64_t offset;
            uint32_t access;
            uint32_t reserved;
            uint64_t length;
        } device_memory;
    };
};
MANA_ASSERT_SIZE(mana_create_mr_request, 88);
MANA_ASSERT_OFFSET(mana_create_mr_request, virt.access, 72);
MANA_ASSERT_OFFSET(mana_create_mr_request, zero_based.access, 64);

struct mana_create_mr_response {
    struct mana_response response;
    uint64_t handle;
    uint32_t lkey;
    uint32_t rkey;
};
MANA_ASSERT_SIZE(mana_create_mr_response, 48);

/* Answered with a struct mana_handle_response. */
struct mana_allocate_dm_request {
    struct mana_request request;
    uint64_t length;
    uint32_t alignment;
    uint32_t flags;
};
MANA_ASSERT_SIZE(mana_allocate_dm_request, 56);
