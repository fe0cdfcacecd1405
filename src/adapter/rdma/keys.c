/* Issues keys and checks accesses through them. */
#include "rdma/keys.h"

#include <sys/random.h>

#include "rdma/device.h"
#include "rdma/qp.h"

enum {
    VARIANT_BITS = 8,
    LOCAL_ACCESS = MANA_ACCESS_LOCAL_READ | MANA_ACCESS_LOCAL_WRITE,
};

struct key *key_find(const struct rdma *rdma, uint32_t value)
{
    return map_get(&rdma->keys, value >> VARIANT_BITS);
}

/*
 * A random value, so that a peer cannot guess it. At most an eighth of the names are taken, so few
 * draws are needed. The lowest and highest names are left out: programs use them to mean "no key".
 */
static bool draw(const struct rdma *rdma, uint32_t *value)
{
    do {
        if (getrandom(value, sizeof(*value), 0) != sizeof(*value))
            return false;
    } while (*value < 0x10000 || *value >= 0xffff0000 || key_find(rdma, *value));
    return true;
}

static enum object_kind kind_of(const struct key *key)
{
    return key_is_window(key) ? OBJECT_WINDOW : OBJECT_MR;
}

uint32_t key_create(struct rdma *rdma, struct pd *pd, enum mana_mr_kind kind, struct key **key)
{
    struct key *created = calloc(1, sizeof(*created));

    if (!created)
        return EXT_STATUS_EXHAUSTED;
    created->kind = kind;
    created->pd = pd;
    list_init(&created->qp_link);
    if (device_room_for(rdma, kind_of(created)) || !draw(rdma, &created->value) ||
        map_add(&rdma->keys, created->value >> VARIANT_BITS, created) < 0) {
        free(created);
        return EXT_STATUS_EXHAUSTED;
    }
    pd->users++;
    created->handle = device_add(rdma, kind_of(created), created);
    if (!created->handle) {
        key_destroy(rdma, created);
        return EXT_STATUS_EXHAUSTED;
    }
    *key = created;
    return 0;
}

void key_destroy(struct rdma *rdma, struct key *key)
{
    if (key_is_window(key))
        window_unbind(key);
    dma_region_destroy(key->region);
    device_remove(rdma, kind_of(key), key->handle);
    map_remove(&rdma->keys, key->value >> VARIANT_BITS);
    key->pd->users--;
    free(key);
}

void key_replace(struct rdma *rdma, struct key *mr, struct key *replacement)
{
    const struct key old = *mr;

    mr->kind = replacement->kind;
    mr->access = replacement->access;
    mr->pd = replacement->pd;
    mr->region = replacement->region;
    mr->address = replacement->address;
    mr->length = replacement->length;
    replacement->pd = old.pd;
    replacement->region = old.region;
    key_destroy(rdma, replacement);
}

static bool allows(const struct key *key, const struct qp *qp, const struct pd *pd,
                   const struct mana_sge *range, uint32_t needed, struct ext_fault *fault)
{
    if (!key || key->value != range->key || !key->region)
        return fault_because(fault, EXT_FAULT_KEY_UNKNOWN, 0, 0);
    if (key->pd != pd)
        return fault_because(fault, EXT_FAULT_KEY_DOMAIN, key->pd->id, pd->id);
    if (key->mr && (needed & LOCAL_ACCESS))
        return fault_because(fault, EXT_FAULT_KEY_KIND, 0, 0);
    if (key->qp && key->qp != qp)
        return fault_because(fault, EXT_FAULT_KEY_QP, key->qp->qpn, 0);
    if (!(key->access & needed))
        return fault_because(fault, EXT_FAULT_KEY_ACCESS, key->access, needed);
    if (!range_contains(key->address, key->length, range->address, range->length))
        return fault_because(fault, EXT_FAULT_KEY_RANGE, key->address, key->length);
    return true;
}

bool key_check(const struct qp *qp, const struct pd *pd, const struct mana_sge *range,
               uint32_t needed, struct placement *placement, struct ext_fault *fault)
{
    const struct key *key = key_find(qp->rdma, range->key);

    if (unlikely(!allows(key, qp, pd, range, needed, fault))) {
        fault->flags = needed & LOCAL_ACCESS ? EXT_FAULT_LOCAL_KEY : 0;
        fault->key = range->key;
        fault->address = range->address;
        fault->length = range->length;
        return false;
    }
    placement->region = key->region;
    placement->offset = key->region_offset + (range->address - key->address);
    return true;
}
