/* Protection domains, memory regions and windows, and the check of every access through a key. */
#pragma once

#include "base/list.h"
#include "extension/fault.h"
#include "mana/memory_commands.h"
#include "mana/queue.h"
#include "memory/region.h"

struct qp;
struct rdma;
struct request;

struct pd {
    uint32_t id;
    uint32_t users; /* keys, QPs and SRQs */
    bool allows_raw;
};

/* An MR or a window. Its value is 24 random bits that name it, then 8 that a bind may change. */
struct key {
    uint32_t value;
    enum mana_mr_kind kind;
    uint32_t access; /* MANA_ACCESS_ bits */
    struct pd *pd;
    struct dma_region *region; /* an MR's own; its MR's for a bound window, else NULL */
    uint64_t address;          /* that its first byte is known by */
    uint64_t length;
    uint64_t region_offset; /* of its first byte */
    uint64_t handle;
    uint32_t bound_windows; /* of an MR */
    struct key *mr;         /* of a bound window */
    struct qp *qp;          /* of a bound type 2 window */
    struct list qp_link;
};

/* Where a checked access goes. */
struct placement {
    struct dma_region *region;
    uint64_t offset;
};

static inline bool key_is_window(const struct key *key)
{
    return key->kind == MANA_MR_WINDOW_1 || key->kind == MANA_MR_WINDOW_2;
}

/* Makes a key that reaches nothing yet. Returns 0 or the status that refuses it. */
uint32_t key_create(struct rdma *rdma, struct pd *pd, enum mana_mr_kind kind, struct key **key);

/* Frees an MR's region too. No window may be bound to it. */
void key_destroy(struct rdma *rdma, struct key *key);

/* Gives an MR all but the name of another, and destroys that. No window may be bound to either. */
void key_replace(struct rdma *rdma, struct key *mr, struct key *replacement);

/* The key whose upper 24 bits are those of `value`, or NULL. */
struct key *key_find(const struct rdma *rdma, uint32_t value);

/*
 * Checks an access to the bytes of `range` by a queue of `pd`. `needed` is one access bit; a remote
 * one comes through `qp`. On false, `fault` is filled in but for its code.
 */
bool key_check(const struct qp *qp, const struct pd *pd, const struct mana_sge *range,
               uint32_t needed, struct placement *placement, struct ext_fault *fault);

/* Fills in a fault's reason and details, and returns false. */
static inline bool fault_because(struct ext_fault *fault, enum ext_fault_reason reason,
                                 uint64_t detail0, uint64_t detail1)
{
    fault->reason = reason;
    fault->detail[0] = detail0;
    fault->detail[1] = detail1;
    return false;
}

/* Carries out a bind request. On false its `fault` is filled in but for the code. */
bool window_bind(struct qp *qp, struct request *request);

/* The type 2 window that `qp`, or with `remote` its peer, may invalidate; else NULL and `fault`. */
struct key *window_to_invalidate(const struct qp *qp, uint32_t value, bool remote,
                                 struct ext_fault *fault);

/* Harmless for a window that is not bound. */
void window_unbind(struct key *window);
