/* Keeps keys, and checks and makes accesses through them. */
#include "engine/rdma/keys.h"

#include <errno.h>

#include "engine/rdma/queue_pair.h"

enum {
    LOCAL_ACCESS = MANA_ACCESS_LOCAL_READ | MANA_ACCESS_LOCAL_WRITE,
    READ_ACCESS = MANA_ACCESS_LOCAL_READ | MANA_ACCESS_REMOTE_READ,
};

bool engine_key_is_busy(const struct engine_host *host, uint32_t value)
{
    const struct engine_key *key = key_find(host, value);

    return key && key->bound_windows;
}

int engine_key_set(struct engine_host *host, const struct key_spec *spec)
{
    struct engine_key *key = key_find(host, spec->value);

    if (key && key->bound_windows)
        return -EBUSY;
    direct_write_withdraw_key(host, spec->value);
    if (!key) {
        key = calloc(1, sizeof(*key));
        if (!key || map_add(&host->keys, spec->value >> 8, key) < 0) {
            free(key);
            return -ENOMEM;
        }
        list_init(&key->qp_link);
    }
    key->spec = *spec;
    return 0;
}

int engine_key_remove(struct engine_host *host, uint32_t value)
{
    struct engine_key *key = key_find(host, value);

    if (engine_key_is_busy(host, value))
        return -EBUSY;
    direct_write_withdraw_key(host, value);
    if (key && key_is_window(key))
        window_unbind(key);
    free(map_remove(&host->keys, value >> 8));
    return 0;
}

static bool allows(const struct engine_key *key, const struct engine_qp *qp, uint32_t pd,
                   const struct mana_sge *range, uint32_t needed, struct ext_fault *fault)
{
    if (!key || key->spec.value != range->key || (key_is_window(key) && !key->mr))
        return fault_because(fault, EXT_FAULT_KEY_UNKNOWN, 0, 0);
    if (key->spec.pd != pd)
        return fault_because(fault, EXT_FAULT_KEY_DOMAIN, key->spec.pd, pd);
    if (key->mr && (needed & LOCAL_ACCESS))
        return fault_because(fault, EXT_FAULT_KEY_KIND, 0, 0);
    if (key->qp && key->qp != qp)
        return fault_because(fault, EXT_FAULT_KEY_QP, key->qp->qpn, 0);
    if (!(key->spec.access & needed))
        return fault_because(fault, EXT_FAULT_KEY_ACCESS, key->spec.access, needed);
    if (!range_contains(key->spec.address, key->spec.length, range->address, range->length))
        return fault_because(fault, EXT_FAULT_KEY_RANGE, key->spec.address, key->spec.length);
    return true;
}

static void name_range(struct ext_fault *fault, const struct mana_sge *range, uint32_t needed)
{
    fault->flags = needed & LOCAL_ACCESS ? EXT_FAULT_LOCAL_KEY : 0;
    fault->key = range->key;
    fault->address = range->address;
    fault->length = range->length;
}

const struct engine_key *key_check(const struct engine_qp *qp, uint32_t pd,
                                   const struct mana_sge *range, uint32_t needed,
                                   struct ext_fault *fault)
{
    const struct engine_key *key = key_find(qp->engine->host, range->key);

    if (likely(allows(key, qp, pd, range, needed, fault)))
        return key;
    name_range(fault, range, needed);
    return NULL;
}

bool key_copy(const struct engine_qp *qp, const struct sge_access *access, struct ext_fault *fault)
{
    const struct mana_sge *sges = access->sges;
    const struct engine_key *keys[EXT_WQE_MAX_SGES];
    uint32_t count = 0;

    /* An empty SGE has no key to check. */
    for (uint64_t covered = 0; covered < access->checked; covered += sges[count++].length) {
        if (sges[count].length &&
            !(keys[count] = key_check(qp, access->pd, &sges[count], access->needed, fault)))
            return false;
    }
    for (uint32_t i = 0, offset = access->offset, done = 0; i < count && done < access->length;
         i++) {
        if (offset >= sges[i].length) {
            offset -= sges[i].length;
            continue;
        }
        uint32_t part = MIN(access->length - done, sges[i].length - offset);
        enum memory_access kind = access->needed & READ_ACCESS ? MEMORY_READ
                                  : access->ends_message && done + part == access->length
                                      ? MEMORY_WRITE_LAST
                                      : MEMORY_WRITE;
        const struct memory *memory = &keys[i]->spec.memory;
        uint64_t at = key_offset(keys[i], sges[i].address + offset);

        if (unlikely(!memory_copy(memory, at, access->bytes + done, part, kind))) {
            name_range(fault, &sges[i], access->needed);
            return fault_because(fault, EXT_FAULT_MEMORY, memory_failure(memory, at, part), 0);
        }
        done += part;
        offset = 0;
    }
    return true;
}
