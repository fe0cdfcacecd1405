/* Lowers each capability to what a user who holds nothing else can have of that one thing. */
#include "rdma/limits.h"

#include "extension/wqe.h"
#include "mana/queue.h"
#include "mana/registers.h"
#include "mana/wqe.h"
#include "rdma/usage.h"
#include "service/service.h"

/* More than the smallest queue pair takes, with its part of a slab that is not full. */
#define SMALL_QUEUE_BYTES (64u << 10)

/* Of one kind, at most: QP1 comes with a PD, a region and a CQ. */
#define DAEMON_OBJECTS 1u

static uint64_t less(uint64_t amount, uint64_t taken)
{
    return amount - MIN(amount, taken);
}

/* `needed` other objects have to exist beside those counted. */
static void bound_count(uint32_t *count, unsigned int needed, uint64_t most)
{
    uint32_t reserve = service_is_private() ? 0 : *count / RESERVE_DIVISOR;

    most = MIN(most, less(usage_limit(USAGE_OBJECTS), needed));
    *count = MIN(less(*count, MAX(reserve, DAEMON_OBJECTS)), most);
}

/* Rings are powers of two. */
static void bound_depth(uint32_t *depth, uint64_t bytes, uint32_t entry_bytes)
{
    uint64_t entries = MAX(less(bytes, SMALL_QUEUE_BYTES), MANA_RING_MIN_SIZE) / entry_bytes;

    *depth = MIN(*depth, round_up_to_power_of_two(entries + 1) / 2);
}

void limits_offer(struct context *context)
{
    struct device_capabilities *limits = &context->limits;
    const struct bus_grant *grant = bus_context_grant(context->bus);
    bool maps = bus_info(context->device->gdma.bus)->client_maps;

    uint64_t bytes = MIN(usage_limit(USAGE_QUEUE_BYTES), grant->arena_size);
    uint64_t queues = bytes / SMALL_QUEUE_BYTES;

    *limits = *context_capabilities(context);
    bound_count(&limits->max_pd, 0, UINT64_MAX);
    bound_count(&limits->max_cq, 0, queues);
    bound_count(&limits->max_srq, 1, queues);

    bound_count(&limits->max_qp, 2, queues);
    bound_count(&limits->max_mw, 1, UINT64_MAX);
    /* Where the client maps its memory, the mapping is an object until the region takes it. */
    bound_count(&limits->max_mr, 1 + maps, usage_limit(USAGE_REGISTERED_BYTES));
    limits->max_mr_size = MIN(limits->max_mr_size, usage_limit(USAGE_REGISTERED_BYTES));
    bound_depth(&limits->max_cqe, bytes, sizeof(struct mana_cqe));
    bound_depth(&limits->max_srq_wr, bytes, EXT_WQE_MAX_SIZE);
    bound_depth(&limits->max_qp_wr, bytes,
                limits->extended ? 2 * EXT_WQE_MAX_SIZE
                                 : MANA_SQ_WQE_MAX_SIZE + 2 * MANA_RQ_WQE_MAX_SIZE);
}
