/* Memory regions and windows, and the check of every access through a key. */
#pragma once

#include "base/list.h"
#include "engine/rdma/objects.h"
#include "extension/fault.h"

struct work_request;

/* An MR or a window. Its value is 24 random bits that name it, then 8 that a bind may change. */
struct engine_key {
    struct key_spec spec;   /* a bound window has its MR's memory; an unbound one, none */
    uint64_t offset;        /* of its first byte in that memory */
    uint32_t bound_windows; /* of an MR */
    struct engine_key *mr;  /* of a bound window */
    struct engine_qp *qp;   /* of a bound type 2 window */
    struct list qp_link;
};

/* Where an address lies in the key's memory. */
static inline uint64_t key_offset(const struct engine_key *key, uint64_t address)
{
    return key->offset + (address - key->spec.address);
}

static inline bool key_is_window(const struct engine_key *key)
{
    return key->spec.kind == MANA_MR_WINDOW_1 || key->spec.kind == MANA_MR_WINDOW_2;
}

/* The key whose upper 24 bits are those of `value`, or NULL. */
static inline struct engine_key *key_find(const struct engine_host *host, uint32_t value)
{
    return map_get(&host->keys, value >> 8);
}

/*
 * Checks an access to the bytes of `range` by a queue of `pd`. `needed` is one access bit; a remote
 * one comes through `qp`. Returns the key, or NULL with `fault` filled in but for its code.
 */
const struct engine_key *key_check(const struct engine_qp *qp, uint32_t pd,
                                   const struct mana_sge *range, uint32_t needed,
                                   struct ext_fault *fault);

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
bool window_bind(struct engine_qp *qp, struct work_request *request);

/* Whether `qp`, or with `remote` its peer, may invalidate this window. If not, `fault` says why. */
bool window_may_invalidate(const struct engine_qp *qp, uint32_t value, bool remote,
                           struct ext_fault *fault);

/* Harmless for a window that is not bound. */
void window_unbind(struct engine_key *window);

/*
 * Copies between `bytes` and the bytes of an SGE list from `offset` on, once its SGEs that hold the
 * first `checked` bytes have passed key_check(). With no `bytes` it only checks.
 */
struct sge_access {
    const struct mana_sge *sges;
    uint32_t pd;
    uint32_t needed;
    uint64_t checked;
    uint32_t offset;
    uint8_t *bytes;
    uint32_t length;
    bool ends_message;
};

/* On false `fault` is as for key_check(), with EXT_FAULT_MEMORY if the memory has gone. */
bool key_copy(const struct engine_qp *qp, const struct sge_access *access, struct ext_fault *fault);
