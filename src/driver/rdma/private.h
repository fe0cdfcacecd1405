/* What the files of rdma/ share. */
#pragma once

#include "gdma/region.h"
#include "rdma/rdma.h"

/* Kept from when a device's function starts until it stops. */
struct rdma_device {
    uint32_t counts[2][OBJECT_KINDS]; /* of RDMA contexts, and of Ethernet ones */
    struct map cqs, srqs;             /* by id */
    struct map dying_qps;             /* by number, while the adapter destroys them */
    struct task_lock fault_lock;
    bool faults_pending;
};

/*
 * Returns a zeroed object of `size` bytes that has a handle and counts against the limits, or NULL:
 * that is -ENOMEM. object_finish() must follow.
 */
void *object_new(struct context *context, enum object_kind kind, size_t size, struct refusal *why);

/* Lists a new object or, after an error, releases what there is of it. Returns `error`. Waits. */
int object_finish(struct object *object, int error);

/* Destroys an object that no other uses. Waits. */
void object_release(struct object *object);

/* Each undoes as much of its object's creation as was done. Waits. */
void pd_release(struct object *object);
void mr_release(struct object *object);
void reservation_release(struct object *object);
void mw_release(struct object *object);
void channel_release(struct object *object);
void cq_release(struct object *object);
void srq_release(struct object *object);
void qp_release(struct object *object);
void xrcd_release(struct object *object);

/* Lets go of an XRC receive queue pair. Returns false if this is its last handle. */
bool xrc_leave_target(struct qp *qp);

/* Forgets a queue pair's multicast groups, which the adapter does as it destroys it. */
void groups_release(struct qp *qp);

/* Tells every program that has the queue pair. Harmless for NULL. */
void qp_raise_event(const struct qp *qp, uint32_t type);
void dm_release(struct object *object);
void wq_release(struct object *object);
void steering_release(struct object *object);

/* Takes the memory of a raw queue's ring or CQ, which has no id until it is on a vPort. Waits. */
int raw_ring_allocate(struct context *context, uint32_t bytes, struct ring_memory *memory,
                      struct ring *ring, struct refusal *why);

/* The EQ that a CQ reports to. */
uint32_t cq_eq_id(const struct cq *cq);

/* Passes a CQ's event from one of the daemon's EQs to its channel, if it has one. Does not wait. */
void channel_relay(const struct cq *cq);

/* Writes and removes the files in which DPDK looks for a raw Ethernet device. Neither waits. */
void raw_files_write(const struct device *device);
void raw_files_remove(const struct device *device);

/* Destroys a region's key. -EBUSY while a window is bound to it, which only the adapter knows. */
int mr_revoke(struct mr *mr, struct refusal *why);

/* Indexes an object by the number that the PF gave it. A number given twice fails the function. */
int object_index(struct object *object, struct map *map, uint32_t number, struct refusal *why);
void object_unindex(struct object *object, struct map *map, uint32_t number);

static inline struct gdma *object_gdma(const struct object *object)
{
    return &object->context->device->gdma;
}

/* rings.c: memory in a context's arena, counted against its user. */

/* Refuses a ring size that is not a power of two in range, naming `field`. */
int ring_check_size(const char *field, uint32_t bytes, struct refusal *why);

/* The pages of `length` bytes at `offset` in `memory`. Says in `ring` where the client has them. */
struct region_pages ring_place(const struct ring_memory *memory, uint64_t offset, uint64_t length,
                               struct ring *ring);

/*
 * Allocates one ring, and `trailer` bytes after it, with their region. `*memory` is the caller's to
 * release, also after an error. Waits.
 */
int ring_create(struct context *context, uint32_t bytes, uint32_t trailer,
                struct ring_memory *memory, struct ring *ring, uint64_t *region,
                struct refusal *why);
