/* Turns what the adapter says of itself into the limits that verbs names. */
#include "device/life.h"

#include "extension/commands.h"
#include "extension/wqe.h"
#include "gdma/command.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"
#include "mana/registers.h"

/* MANA announces no limit for these, so they are ours. The PF may still refuse. */
#define NATIVE_MAX_CQE ((1u << 20) - 1)
#define MAX_DEVICE_MEMORIES (1u << 16)
#define MAX_MR_SIZE (1ULL << 40)

/* They take nothing but the program's memory, so more are not refused. */
#define MAX_AH (1u << 20)

/* As Linux has them. */
#define ETHERNET_MAX_PD 0x6000u
#define ETHERNET_RING_BYTES (1u << 20)

/* The extended mode is used whole or not at all. */
#define EXTENDED_MODE                                                                              \
    (EXT_FEATURE_COMPLETIONS | EXT_FEATURE_UD | EXT_FEATURE_UC | EXT_FEATURE_SRQ |                 \
     EXT_FEATURE_ATOMICS | EXT_FEATURE_WINDOWS | EXT_FEATURE_TIMESTAMPS | EXT_FEATURE_RESIZE_CQ |  \
     EXT_FEATURE_DRAIN | EXT_FEATURE_FAULTS | EXT_FEATURE_RESIZE_SRQ | EXT_FEATURE_MODERATION |    \
     EXT_FEATURE_FLUSH | EXT_FEATURE_MULTICAST | EXT_FEATURE_XRC)

/* Verbs holds its limits in ints, and read depths in bytes. */
static uint32_t as_int(uint32_t limit)
{
    return MIN(limit, INT32_MAX);
}

static struct device_capabilities native_capabilities(const struct gdma *gdma,
                                                      const struct mana_capabilities_response *mana)
{
    /* Linux reads only the requester's, so the responder's may be left unset. */
    uint32_t rq_size = MIN(mana->max_requester_rq_size,
                           mana->max_responder_rq_size ? mana->max_responder_rq_size : UINT32_MAX);

    return (struct device_capabilities){
        .error_completions = mana->features & MANA_FEATURE_ERROR_CQES,
        .congestion_counters = mana->features & MANA_FEATURE_DEVICE_COUNTERS,
        .page_sizes =
            MANA_PAGE_SIZES | (gdma->pf_flags & MANA_PF_HUGE_PAGES ? MANA_HUGE_PAGE_SIZES : 0),
        .max_mr_size = MAX_MR_SIZE,
        .max_message_size = MANA_MAX_MESSAGE_LENGTH,
        .max_qp = as_int(mana->max_qps),
        .max_cq = as_int(mana->max_cqs),
        .max_mr = as_int(mana->max_mrs),
        .max_pd = as_int(mana->max_pds),
        .max_mw_held = as_int(mana->max_mws),
        .max_dm = MAX_DEVICE_MEMORIES,
        .max_qp_wr =
            MIN(mana->max_requester_sq_size / MANA_SQ_WQE_MAX_SIZE, rq_size / MANA_RQ_WQE_MAX_SIZE),
        .max_cqe = NATIVE_MAX_CQE,
        .max_send_sge = MIN(mana->max_send_sges, MANA_SQ_MAX_SGES),
        .max_recv_sge = MIN(mana->max_receive_sges, MANA_RQ_MAX_SGES),
        .max_qp_rd_atom = MIN(mana->max_inbound_reads, UINT8_MAX),
        .max_qp_init_rd_atom = MIN(mana->max_outbound_reads, UINT8_MAX),
    };
}

static int add_extensions(struct device *device, struct refusal *why)
{
    struct device_capabilities *capabilities = &device->capabilities;
    struct mana_request request = {0};
    struct ext_capabilities_response ext;
    int error = GDMA_CALL(&device->gdma, EXT_QUERY_CAPABILITIES, &request, &ext, why);

    if (error || (ext.features & EXTENDED_MODE) != EXTENDED_MODE)
        return error;
    capabilities->extended = true;
    capabilities->pageless_mrs = ext.features & EXT_FEATURE_PAGELESS_MRS;
    capabilities->max_message_size = (uint32_t)MIN(ext.max_message_bytes, 1U << 31);
    capabilities->max_mw = capabilities->max_mw_held;
    capabilities->max_srq = as_int(ext.max_srqs);
    capabilities->max_ah = MAX_AH;
    capabilities->max_qp_wr = capabilities->max_srq_wr = as_int(ext.max_queue_wqes);
    capabilities->max_cqe = as_int(ext.max_cq_entries);
    capabilities->max_send_sge = MIN(ext.max_send_sges, EXT_WQE_MAX_SGES);
    capabilities->max_recv_sge = MIN(ext.max_receive_sges, EXT_WQE_MAX_SGES);
    capabilities->max_inline_data = MIN(ext.max_inline_bytes, MANA_SQ_WQE_MAX_SIZE);
    return 0;
}

/* MANA has no way to announce fewer page sizes, so the link's cap applies here too. */
static uint64_t capped(const struct device *device, uint64_t page_sizes)
{
    uint64_t cap = device->spec.max_page_size;

    return cap ? page_sizes & ((round_up_to_power_of_two(cap + 1) - 1) | MANA_PAGE_SIZE)
               : page_sizes;
}

void device_set_ethernet_capabilities(struct device *device,
                                      const struct mana_query_resources_response *resources)
{
    device->ethernet_capabilities = (struct device_capabilities){
        .page_sizes = capped(device, MANA_PAGE_SIZES),
        .max_mr_size = MAX_MR_SIZE,
        .max_qp = as_int(MIN(resources->max_sqs, resources->max_rqs)),
        .max_cq = as_int(resources->max_cqs),
        .max_mr = as_int(resources->max_memory_keys),
        .max_pd = ETHERNET_MAX_PD,
        .max_qp_wr = ETHERNET_RING_BYTES / MANA_SQ_WQE_MAX_SIZE,
        .max_cqe = ETHERNET_RING_BYTES / MANA_SQ_WQE_MAX_SIZE,
        .max_send_sge = MANA_SQ_MAX_SGES,
        .max_recv_sge = MANA_RQ_MAX_SGES,
    };
}

int device_query_capabilities(struct device *device, struct refusal *why)
{
    struct mana_request request = {0};
    struct mana_capabilities_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_QUERY_CAPABILITIES, &request, &response, why);

    if (error)
        return error;
    device->capabilities = native_capabilities(&device->gdma, &response);
    device->capabilities.page_sizes = capped(device, device->capabilities.page_sizes);
    return device->gdma.ordered ? add_extensions(device, why) : 0;
}
