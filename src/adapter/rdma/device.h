/* The RDMA device's part of the firmware: it makes every object, and gives out numbers and keys. */
#pragma once

#include "command/command.h"
#include "engine/rdma/completion_queue.h"
#include "engine/rdma/work_queue.h"
#include "extension/event.h"
#include "fabric/fabric.h"
#include "mana/rdma_commands.h"
#include "queue/eq.h"
#include "queue/resources.h"

/* The software adapter's own limits. Hardware's are not public. */
enum {
    LIMIT_PDS = 65536,
    LIMIT_MRS = 1 << 20,
    LIMIT_WINDOWS = 1 << 20,
    LIMIT_DEVICE_MEMORIES = 256,
    LIMIT_DEVICE_MEMORY_BYTES = 1 << 20, /* of each */
    LIMIT_CQS = 65000,                   /* leaves ids for the hardware channel and Ethernet */
    LIMIT_QPS = 65536,
    LIMIT_SRQS = 16384,
    LIMIT_READS = 16, /* and atomics, each way on a queue pair */
    LIMIT_CQ_ENTRIES = 1 << 22,
    LIMIT_QUEUE_WQES = 32768,
    LIMIT_RECEIVE_SGES = 15,
    LIMIT_EXTENDED_SGES = 32,
    LIMIT_INLINE_BYTES = 416, /* what MANA's largest WQE holds after an address vector */
    LIMIT_SQ_BYTES = LIMIT_QUEUE_WQES * MANA_SQ_WQE_MAX_SIZE,
    LIMIT_RQ_BYTES = LIMIT_QUEUE_WQES * MANA_RQ_WQE_MAX_SIZE,
};

enum object_kind {
    OBJECT_PD,
    OBJECT_DEVICE_MEMORY,
    OBJECT_MR,
    OBJECT_WINDOW,
    OBJECT_CQ,
    OBJECT_SRQ,
    OBJECT_QP,
    OBJECT_KINDS,
};

struct pd {
    uint32_t id;
    uint32_t users; /* keys, QPs and SRQs */
    bool allows_raw;
};

/* A ring's entry in the table of ids. All zeros is none. */
struct rdma_ring {
    struct queue queue;
    uint64_t borrowed; /* its region's handle, until it owns the region */
    struct member *member;
    struct queue *own; /* the same ring in the adapter's own engine, or NULL */
};

/* What a CQ and an SRQ have in common. */
struct shared_queue {
    struct rdma_ring ring;
    uint64_t handle;
    uint32_t users;  /* QPs, once for each side */
    uint32_t engine; /* of its first user, while it has any */
    bool may_raise;  /* its event, which is passed on only once */
};

struct rdma_cq {
    struct shared_queue shared;
    bool extended;
    struct eq *eq;
    struct engine_cq own; /* in use if the ring's `own` is set */
};

struct rdma_srq {
    struct shared_queue shared;
    uint32_t stride;
    struct pd *pd;
    struct receive_queue own;
};

struct rdma_qp {
    struct fabric_qp port;
    uint64_t handle;
    enum qp_state state; /* as it was set: see qp_state_now() */
    bool extended;
    uint32_t raised;      /* a bit for each event that has been passed on since it was modified */
    bool had_odd_entries; /* from the grudging profile */
    struct pd *pd;
    struct rdma_cq *send_cq, *receive_cq;
    struct rdma_srq *srq;
    struct rdma_ring rings[MANA_RC_QUEUES];
    struct engine_qp *own;
};

enum {
    FAULT_LOG_RECORDS = 1024,
    RECENT_REFUSALS = 64,
};

/* Its creator opens the fabric with device_hear(), and sets the next two. The rest are zeros. */
struct rdma {
    struct fabric fabric;
    struct resources *shared;

    struct trace *trace; /* may be NULL */

    bool extensions;  /* a driver has asked for their commands, since the last reset */
    bool suspended;   /* by the host, which lets no adapter be created */
    uint64_t adapter; /* its handle, or 0 until it is created */
    struct eq *fatal_eq;

    bool has_mac;
    uint8_t mac[6];

    struct map objects[OBJECT_KINDS]; /* by handle */
    uint64_t last_handle;
    struct map shared_queues;                   /* by shared_queue_key() */
    struct ext_fault faults[FAULT_LOG_RECORDS]; /* those that the driver has yet to read */
    uint32_t first_fault, fault_count, faults_lost;
    struct ext_fault refusals[RECENT_REFUSALS]; /* of responders, to explain their peers' NAKs */
    uint32_t refusal_count;
};

/* The command with this code, or NULL. Its owner is the device. Covers PDs and MRs too. */
const struct command *rdma_find_command(const struct rdma *rdma, uint32_t code);

/* Destroys every object and forgets every address, writing nothing to memory. */
void rdma_reset(struct rdma *rdma);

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

static inline struct rdma_qp *device_find_qp(const struct rdma *rdma, uint32_t qpn)
{
    struct fabric_qp *port = fabric_find_qp(&rdma->fabric, qpn);

    return port ? container_of(port, struct rdma_qp, port) : NULL;
}

/* Has all that was posted or sent before the PF command now running take effect first. */
static inline void rdma_qp_catch_up(struct rdma_qp *qp)
{
    if (qp->own)
        engine_catch_up(member_engine(qp->port.member));
    member_catch_up(qp->port.member);
}

/* Its engine may have failed it since it was set. */
static inline enum qp_state qp_state_now(const struct rdma_qp *qp)
{
    uint8_t shown = fabric_qp_status(&qp->port).state;

    return qp->state != QP_RESET && qp->state != QP_ERR && (shown == QP_ERR || shown == QP_SQE)
               ? shown
               : qp->state;
}

/* What a create command says of one ring. */
struct ring_plan {
    enum mana_queue_type type;
    uint32_t id;
    uint32_t doorbell_page;
    uint64_t region;
    uint32_t trailer; /* bytes after the ring */
    bool has_stride;
    uint32_t stride;
};

static inline uint64_t shared_queue_key(enum mana_queue_type type, uint32_t id)
{
    return (uint64_t)type << 32 | id;
}

/* Opens the ring of a zeroed CQ or SRQ as rdma_ring_open() does, and files the object. */
uint32_t shared_queue_open(struct rdma *rdma, struct shared_queue *shared, enum object_kind kind,
                           const struct ring_plan *plan, struct ring_spec *spec);

/* Undoes any part of that. */
void shared_queue_close(struct rdma *rdma, struct shared_queue *shared, enum object_kind kind);

/* The fabric's `hear`. */
void device_hear(void *owner, struct member *member, const struct notice *notice);

/*
 * Checks the plan, enters a zeroed ring in the table, and describes it for an engine. Returns 0 or
 * the status that refuses it. The region is only borrowed until rdma_ring_keep().
 */
uint32_t rdma_ring_open(struct rdma *rdma, struct rdma_ring *ring, const struct ring_plan *plan,
                        struct ring_spec *spec);

/* Returns 0 and the region, or the status that refuses it as the plan's ring. */
uint32_t rdma_ring_find_region(struct rdma *rdma, const struct ring_plan *plan,
                               struct ring_spec *spec);

/* Takes the region, once the command cannot fail. Both are harmless for a zeroed ring. */
void rdma_ring_keep(struct rdma *rdma, struct rdma_ring *ring);
void rdma_ring_close(struct rdma *rdma, struct rdma_ring *ring);

/* Each destroys an object that nothing uses, or one that could be made only in part. */
void rdma_key_destroy(struct rdma *rdma, void *object);
void rdma_cq_destroy(struct rdma *rdma, void *object);
void rdma_srq_destroy(struct rdma *rdma, void *object);
void rdma_qp_destroy(struct rdma *rdma, void *object);

/* Each file of commands has one table, which ends with an empty row. */
extern const struct command adapter_commands[], memory_commands[], cq_commands[], qp_commands[],
    qp_state_commands[], srq_commands[], group_commands[], fault_commands[];

/* Forgets the adapter, its addresses and its counters. */
void adapter_clear(struct rdma *rdma);
