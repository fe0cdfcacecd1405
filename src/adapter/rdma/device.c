/* The RDMA device's life, its tables of objects, and the dispatch of its commands. */
#include "rdma/device.h"

#include <errno.h>
#include <string.h>

#include "rdma/carrier.h"
#include "rdma/completion_queue.h"
#include "rdma/keys.h"
#include "rdma/receive_queue.h"

int rdma_create(const struct rdma_setup *setup, struct rdma **rdma)
{
    struct rdma *created = calloc(1, sizeof(*created));

    if (!created)
        return -ENOMEM;
    created->setup = *setup;
    created->bounce = aligned_alloc(MANA_PAGE_SIZE, BOUNCE_BYTES);
    if (!created->bounce) {
        free(created);
        return -ENOMEM;
    }
    *rdma = created;
    return 0;
}

void rdma_set_wire(struct rdma *rdma, struct carrier *wire)
{
    rdma->wire = wire;
}

void rdma_offer_extensions(struct rdma *rdma)
{
    rdma->extensions = true;
}

const struct command *rdma_find_command(const struct rdma *rdma, uint32_t code)
{
    static const struct command *const tables[] = {
        adapter_commands, memory_commands,   cq_commands,
        qp_commands,      qp_state_commands, srq_commands,
    };

    if (code >= EXT_QUERY_CAPABILITIES && !rdma->extensions)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        const struct command *command = command_find(tables[i], code);

        if (command)
            return command;
    }
    return NULL;
}

uint32_t device_room_for(const struct rdma *rdma, enum object_kind kind)
{
    static const size_t limits[OBJECT_KINDS] = {
        [OBJECT_PD] = LIMIT_PDS, [OBJECT_MR] = LIMIT_MRS,   [OBJECT_WINDOW] = LIMIT_WINDOWS,
        [OBJECT_CQ] = LIMIT_CQS, [OBJECT_SRQ] = LIMIT_SRQS, [OBJECT_QP] = LIMIT_QPS,
    };

    return rdma->objects[kind].count < limits[kind] ? 0 : EXT_STATUS_EXHAUSTED;
}

uint64_t device_add(struct rdma *rdma, enum object_kind kind, void *object)
{
    uint64_t handle = ++rdma->last_handle;

    return map_add(&rdma->objects[kind], handle, object) < 0 ? 0 : handle;
}

void device_raise(struct rdma *rdma, enum ext_event event, uint32_t id)
{
    if (rdma->extensions && rdma->fatal_eq)
        eq_post(rdma->fatal_eq, EXT_EQE_EVENT, event, id);
}

struct qp *rdma_find_qp(const struct rdma *rdma, uint32_t qpn)
{
    return map_get(&rdma->qps, qpn);
}

struct port_counters *rdma_counters(struct rdma *rdma)
{
    return &rdma->counters;
}

static void destroy_object(struct rdma *rdma, enum object_kind kind, void *object)
{
    switch (kind) {
    case OBJECT_QP:
        qp_destroy(object);
        break;
    case OBJECT_SRQ:
        srq_destroy(object);
        break;
    case OBJECT_CQ:
        rdma_cq_destroy(object);
        break;
    case OBJECT_WINDOW:
    case OBJECT_MR:
        key_destroy(rdma, object);
        break;
    default:
        free(object);
    }
}

void rdma_reset(struct rdma *rdma)
{
    /* Each kind uses only those before it. The table is set aside, as a walk cannot bear removals.
     */
    for (int kind = OBJECT_KINDS - 1; kind >= 0; kind--) {
        struct map objects = rdma->objects[kind];
        size_t cursor = 0;

        rdma->objects[kind] = (struct map){0};
        for (void *object; (object = map_next(&objects, &cursor));)
            destroy_object(rdma, kind, object);
        map_clear(&objects);
    }
    map_clear(&rdma->qps);
    map_clear(&rdma->keys);
    pool_clear(&rdma->requests);
    pool_clear(&rdma->receives);
    adapter_clear(rdma);
    rdma->extensions = false;
    rdma->faults.count = rdma->faults.lost = 0;
    memset(&rdma->counters, 0, sizeof(rdma->counters));
}

void rdma_destroy(struct rdma *rdma)
{
    if (!rdma)
        return;
    rdma_reset(rdma);
    free(rdma->bounce);
    free(rdma);
}
