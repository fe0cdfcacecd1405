/* The RDMA device's tables of objects, and the dispatch of its commands. */
#include "rdma/device.h"

#include <stdlib.h>

const struct command *rdma_find_command(const struct rdma *rdma, uint32_t code)
{
    static const struct command *const tables[] = {
        adapter_commands, memory_commands, cq_commands,    qp_commands, qp_state_commands,
        srq_commands,     group_commands,  fault_commands, NULL};

    return code < EXT_QUERY_CAPABILITIES || rdma->extensions ? command_find(tables, code) : NULL;
}

uint32_t device_room_for(const struct rdma *rdma, enum object_kind kind)
{
    static const size_t limits[OBJECT_KINDS] = {
        [OBJECT_PD] = LIMIT_PDS,
        [OBJECT_MR] = LIMIT_MRS,
        [OBJECT_WINDOW] = LIMIT_WINDOWS,
        [OBJECT_CQ] = LIMIT_CQS,
        [OBJECT_SRQ] = LIMIT_SRQS,
        [OBJECT_QP] = LIMIT_QPS,
        [OBJECT_DEVICE_MEMORY] = LIMIT_DEVICE_MEMORIES,
    };

    return rdma->objects[kind].count < limits[kind] ? 0 : EXT_STATUS_EXHAUSTED;
}

uint64_t device_add(struct rdma *rdma, enum object_kind kind, void *object)
{
    uint64_t handle = ++rdma->last_handle;

    return map_add(&rdma->objects[kind], handle, object) < 0 ? 0 : handle;
}

void rdma_reset(struct rdma *rdma)
{
    static void (*const destructors[OBJECT_KINDS])(struct rdma *, void *) = {

        [OBJECT_MR] = rdma_key_destroy, [OBJECT_WINDOW] = rdma_key_destroy,
        [OBJECT_CQ] = rdma_cq_destroy,  [OBJECT_SRQ] = rdma_srq_destroy,
        [OBJECT_QP] = rdma_qp_destroy,
    };

    /* Each kind uses only those before it. A walk cannot bear removals, so the table goes aside. */
    for (int kind = OBJECT_KINDS - 1; kind >= 0; kind--) {
        struct map objects = rdma->objects[kind];
        size_t cursor = 0;

        rdma->objects[kind] = (struct map){0};
        for (void *object; (object = map_next(&objects, &cursor));)
            destructors[kind] ? destructors[kind](rdma, object) : free(object);
        map_clear(&objects);
    }
    map_clear(&rdma->shared_queues);
    adapter_clear(rdma);
    rdma->extensions = false;
    rdma->fault_count = rdma->faults_lost = rdma->refusal_count = 0;
}
