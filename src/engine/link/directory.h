/* What the firmware tells every engine of a device, in memory that they can only read. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    CONTEXT_ENGINES = 16,
    DIRECTORY_CONTEXTS = 4096, /* one for each doorbell page */
    DIRECTORY_ADDRESSES = 64,
    DIRECTORY_QPS = 1 << 18, /* blocks of four numbers; no two that are in use share an entry */
    ENGINE_UPLINK = 0,       /* in place of an engine's id: the adapter's port */
};

enum directory_flag {
    DIRECTORY_INTERCEPTS = 1 << 0, /* a capture or a fault needs all traffic on the uplinks */
    DIRECTORY_ERROR_CQES = 1 << 1, /* MANA's own queue pairs report errors in their CQs */
    DIRECTORY_TRACES = 1 << 2,     /* the firmware wants to see each WQE */
};

struct directory_qp {
    uint32_t engine; /* its id, or 0 */
    uint16_t slot;   /* in its context's status */
    uint16_t lap;    /* which of the numbers that share the entry has it */
};

struct directory {
    /* Released after a flag or an address has changed, or a context has gone. */
    _Atomic uint32_t generation;
    _Atomic uint32_t flags;
    uint32_t interface;             /* that the adapter's sockets are on */
    _Atomic uint64_t network;       /* their network namespace, or 0 if it has none */
    _Atomic uint32_t address_count; /* some of these may be free, and so zero */
    _Atomic uint64_t addresses[DIRECTORY_ADDRESSES][2];
    _Atomic uint32_t contexts[DIRECTORY_CONTEXTS];  /* the id of the first engine of each, or 0 */
    _Atomic struct directory_qp qps[DIRECTORY_QPS]; /* each stays until another QP takes it */
};

/* An engine's id: a serial number, never 0; its context's doorbell page; and its index there. */
static inline uint32_t engine_id(uint16_t serial, uint32_t page, uint32_t index)
{
    return (serial * (uint32_t)DIRECTORY_CONTEXTS + page) * CONTEXT_ENGINES + index;
}

static inline uint32_t engine_id_page(uint32_t id)
{
    return id / CONTEXT_ENGINES % DIRECTORY_CONTEXTS;
}

static inline uint32_t engine_id_index(uint32_t id)
{
    return id % CONTEXT_ENGINES;
}

static inline bool directory_has_engine(const struct directory *directory, uint32_t id)
{
    return id >= CONTEXT_ENGINES &&
           directory->contexts[engine_id_page(id)] == id - engine_id_index(id);
}

static inline struct directory_qp directory_find_qp(const struct directory *directory, uint32_t qpn)
{
    struct directory_qp entry = atomic_load(&directory->qps[qpn / 4 % DIRECTORY_QPS]);

    return entry.lap == qpn / 4 / DIRECTORY_QPS ? entry : (struct directory_qp){0};
}

static inline void directory_set_qp(struct directory *directory, uint32_t qpn,
                                    struct directory_qp entry)
{
    entry.lap = qpn / 4 / DIRECTORY_QPS;
    atomic_store(&directory->qps[qpn / 4 % DIRECTORY_QPS], entry);
}

/* The index of one of the device's addresses, or -1. */
static inline int directory_find_address(const struct directory *directory, const uint8_t gid[16])
{
    uint64_t halves[2];

    memcpy(halves, gid, sizeof(halves));
    for (uint32_t i = 0, count = directory->address_count; i < count && (halves[0] | halves[1]);
         i++) {
        if (directory->addresses[i][1] == halves[1] && directory->addresses[i][0] == halves[0])
            return (int)i;
    }
    return -1;
}

static inline bool directory_has_address(const struct directory *directory, const uint8_t gid[16])
{
    return directory_find_address(directory, gid) >= 0;
}
