/* The RDMA device's state, shared by the files of this folder. */
#pragma once

#include "base/map.h"
#include "extension/commands.h"
#include "extension/event.h"
#include "queue/eq.h"
#include "rdma/counters.h"
#include "rdma/fault_log.h"
#include "rdma/pool.h"
#include "rdma/rdma.h"

/* The software adapter's own limits. Hardware's are not public. */
enum {
    LIMIT_PDS = 65536,
    LIMIT_MRS = 1 << 20,
    LIMIT_WINDOWS = 1 << 20,
    LIMIT_CQS = 65000, /* leaves ids for the hardware channel and Ethernet */
    LIMIT_QPS = 65536,
    LIMIT_SRQS = 16384,
    LIMIT_ADDRESSES = 64,
    LIMIT_CQ_ENTRIES = 1 << 22,
    LIMIT_QUEUE_WQES = 32768,
    LIMIT_SEND_SGES = 16,
    LIMIT_RECEIVE_SGES = 15,
    LIMIT_INLINE_BYTES = 416, /* what the largest WQE holds after an address vector */
    LIMIT_SQ_BYTES = LIMIT_QUEUE_WQES * MANA_SQ_WQE_MAX_SIZE,
    LIMIT_RQ_BYTES = LIMIT_QUEUE_WQES * MANA_RQ_WQE_MAX_SIZE,
};

#define LIMIT_EXTENDED_MESSAGE_BYTES (1U << 31)

enum object_kind {
    OBJECT_PD,
    OBJECT_MR,
    OBJECT_WINDOW,
    OBJECT_CQ,
    OBJECT_SRQ,
    OBJECT_QP,
    OBJECT_KINDS,
};

struct address {
    uint8_t gid[16];
    uint32_t users; /* Linux adds a GID again when two of its entries are equal */
};

struct rdma {
    struct rdma_setup setup;
    struct carrier *wire;
    bool intercepting;
    bool extensions;

    uint64_t adapter; /* its handle, or 0 until it is created */
    struct eq *fatal_eq;
    bool error_cqes;
    bool has_mac;
    uint8_t mac[6];
    struct address addresses[LIMIT_ADDRESSES];
    uint32_t address_count;

    struct map objects[OBJECT_KINDS]; /* by handle */
    uint64_t last_handle;
    struct map qps;  /* by number */
    struct map keys; /* MRs and windows, by a key's upper 24 bits */

    struct pool requests, receives;
    struct port_counters counters;
    struct fault_log faults;
    uint8_t *bounce; /* BOUNCE_BYTES, for whichever handler is running */
};

enum {
    /* Large enough to hide a system call's cost, and small enough to stay in the L2 cache. */
    BOUNCE_BYTES = 256 * 1024,
    CACHE_LINE = 64,
};

/* The status that refuses a new object of this kind, or 0 if there is room. */
uint32_t device_room_for(const struct rdma *rdma, enum object_kind kind);

/* Files an object. Returns its handle, which is never given again, or 0 if memory is short. */
uint64_t device_add(struct rdma *rdma, enum object_kind kind, void *object);

static inline void *device_find(const struct rdma *rdma, enum object_kind kind, uint64_t handle)
{
    return map_get(&rdma->objects[kind], handle);
}

static inline void device_remove(struct rdma *rdma, enum object_kind kind, uint64_t handle)
{
    map_remove(&rdma->objects[kind], handle);
}

/* Whether `handle` is the adapter's. */
static inline bool device_is_adapter(const struct rdma *rdma, uint64_t handle)
{
    return handle && handle == rdma->adapter;
}

/* Posts one of our own asynchronous events, if the driver asked for extensions. */
void device_raise(struct rdma *rdma, enum ext_event event, uint32_t id);

/* Each file of commands has one table, which ends with an empty row. */
extern const struct command adapter_commands[], memory_commands[], cq_commands[], qp_commands[],
    qp_state_commands[], srq_commands[];

/* Forgets the adapter and its addresses. */
void adapter_clear(struct rdma *rdma);

/* A row of a table. The handler's name is the command's in logs and traces. */
#define COMMAND_FOR(device, code, handler, request, response)                                      \
    {                                                                                              \
        code, #handler, device, sizeof(struct request), sizeof(struct response), handler           \
    }
#define RDMA_COMMAND(...) COMMAND_FOR(MANA_DEVICE_RDMA, __VA_ARGS__)
