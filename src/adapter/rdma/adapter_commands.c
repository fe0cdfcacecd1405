/* PF commands for the adapter as a whole: capabilities, addresses and counters. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "engine/transport/packet.h"
#include "rdma/device.h"

PF_HANDLER(query_capabilities, void *owner UNUSED, mana_request,
           struct mana_capabilities_response *response)
{
    *response = (struct mana_capabilities_response){
        .max_sq_id = QUEUE_WQ_ID_LIMIT - 1,
        .max_rq_id = QUEUE_WQ_ID_LIMIT - 1,
        .max_cq_id = QUEUE_CQ_ID_LIMIT - 1,
        .max_qps = LIMIT_QPS,
        .max_cqs = LIMIT_CQS,
        .max_mrs = LIMIT_MRS,
        .max_pds = LIMIT_PDS,
        .max_inbound_reads = LIMIT_READS,
        .max_outbound_reads = LIMIT_READS,
        .max_mws = LIMIT_WINDOWS,
        .max_requester_sq_size = LIMIT_SQ_BYTES,
        .max_responder_sq_size = LIMIT_SQ_BYTES,
        .max_requester_rq_size = LIMIT_RQ_BYTES,
        .max_responder_rq_size = LIMIT_RQ_BYTES,
        .max_send_sges = LIMIT_RECEIVE_SGES, /* a read's SGEs go on an RQ */
        .max_receive_sges = LIMIT_RECEIVE_SGES,
        .features = MANA_FEATURE_ERROR_CQES,
    };
    return MANA_STATUS_OK;
}

PF_HANDLER(query_extensions, void *owner UNUSED, mana_request,
           struct ext_capabilities_response *response)
{
    *response = (struct ext_capabilities_response){
        .features = EXT_FEATURE_COMPLETIONS | EXT_FEATURE_UD | EXT_FEATURE_UC | EXT_FEATURE_SRQ |
                    EXT_FEATURE_ATOMICS | EXT_FEATURE_WINDOWS | EXT_FEATURE_TIMESTAMPS |
                    EXT_FEATURE_RESIZE_CQ | EXT_FEATURE_DRAIN | EXT_FEATURE_FAULTS |
                    EXT_FEATURE_RESIZE_SRQ | EXT_FEATURE_MODERATION | EXT_FEATURE_FLUSH |
                    EXT_FEATURE_MULTICAST | EXT_FEATURE_XRC | EXT_FEATURE_PAGELESS_MRS,
        .max_cq_entries = LIMIT_CQ_ENTRIES,
        .max_queue_wqes = LIMIT_QUEUE_WQES,
        .max_send_sges = LIMIT_EXTENDED_SGES,
        .max_receive_sges = LIMIT_EXTENDED_SGES,
        .max_inline_bytes = LIMIT_INLINE_BYTES,
        .max_srqs = LIMIT_SRQS,
        .max_message_bytes = ROCE_MAX_MESSAGE,
    };
    return MANA_STATUS_OK;
}

PF_HANDLER(create_adapter, struct rdma *rdma, mana_create_adapter_request,
           struct mana_handle_response *response)
{
    if (rdma->adapter)
        return command_refuse(EXT_STATUS_WRONG_STATE, "there is an adapter already");
    if (rdma->suspended)
        return command_refuse(EXT_STATUS_WRONG_STATE, "the host has suspended RDMA");
    rdma->fatal_eq = eq_get(&rdma->shared->queues, request->fatal_eq_id);
    if (!rdma->fatal_eq)
        return command_refuse(EXT_STATUS_NOT_FOUND, "there is no EQ %u", request->fatal_eq_id);
    fabric_set_flag(&rdma->fabric, DIRECTORY_ERROR_CQES,
                    request->features & MANA_ADAPTER_WANT_ERROR_CQES);
    rdma->adapter = ++rdma->last_handle;
    response->handle = rdma->adapter;
    return MANA_STATUS_OK;
}

void adapter_clear(struct rdma *rdma)
{
    fabric_reset(&rdma->fabric);
    eq_put(rdma->fatal_eq);
    rdma->fatal_eq = NULL;
    rdma->adapter = 0;
    rdma->has_mac = false;
}

PF_HANDLER(destroy_adapter, struct rdma *rdma, mana_handle_request, void *response UNUSED)
{
    if (!device_is_adapter(rdma, request->handle))
        return EXT_STATUS_NOT_FOUND;
    if (rdma->objects[OBJECT_CQ].count || rdma->objects[OBJECT_SRQ].count ||
        rdma->objects[OBJECT_QP].count)
        return command_refuse(EXT_STATUS_BUSY, "the adapter still has CQs, SRQs or queue pairs");
    adapter_clear(rdma);
    return MANA_STATUS_OK;
}

static uint32_t add_address(struct rdma *rdma, const struct in6_addr *gid)
{
    int error =
        IN6_IS_ADDR_UNSPECIFIED(gid) ? -EINVAL : fabric_add_address(&rdma->fabric, gid->s6_addr);

    if (error == -ENOSPC)
        return EXT_STATUS_EXHAUSTED;
    return !error                 ? MANA_STATUS_OK
           : error == -EADDRINUSE ? EXT_STATUS_ADDRESS_IN_USE
                                  : EXT_STATUS_INVALID;
}

PF_HANDLER(configure_ip, struct rdma *rdma, mana_configure_ip_request, void *response UNUSED)
{
    struct in6_addr gid;

    if (!device_is_adapter(rdma, request->adapter))
        return EXT_STATUS_NOT_FOUND;
    mana_copy_reversed(gid.s6_addr, request->gid, sizeof(gid));
    if (request->family != (IN6_IS_ADDR_V4MAPPED(&gid) ? MANA_FAMILY_IPV4 : MANA_FAMILY_IPV6))
        return command_refuse(EXT_STATUS_INVALID, "family %u is not the GID's", request->family);

    switch (request->operation) {
    case MANA_ADDRESS_ADD:
        return add_address(rdma, &gid);
    case MANA_ADDRESS_REMOVE:
        return fabric_remove_address(&rdma->fabric, gid.s6_addr) ? EXT_STATUS_NOT_FOUND
                                                                 : MANA_STATUS_OK;
    default:
        return EXT_STATUS_INVALID;
    }
}

PF_HANDLER(configure_mac, struct rdma *rdma, mana_configure_mac_request, void *response UNUSED)
{
    uint8_t mac[sizeof(rdma->mac)];

    if (!device_is_adapter(rdma, request->adapter))
        return EXT_STATUS_NOT_FOUND;
    mana_copy_reversed(mac, request->mac, sizeof(mac));
    switch (request->operation) {
    case MANA_ADDRESS_ADD:
        memcpy(rdma->mac, mac, sizeof(mac));
        rdma->has_mac = true;
        return MANA_STATUS_OK;
    case MANA_ADDRESS_REMOVE:
        if (!rdma->has_mac || memcmp(rdma->mac, mac, sizeof(mac)) != 0)
            return EXT_STATUS_NOT_FOUND;
        rdma->has_mac = false;
        return MANA_STATUS_OK;
    default:
        return EXT_STATUS_INVALID;
    }
}

PF_HANDLER(query_port_counters, struct rdma *rdma, mana_handle_request,
           struct mana_port_counters_response *reply)
{
    if (!device_is_adapter(rdma, request->handle))
        return EXT_STATUS_NOT_FOUND;
    memcpy(reply->counters, fabric_counters(&rdma->fabric)->mana, sizeof(reply->counters));
    return MANA_STATUS_OK;
}

PF_HANDLER(query_extended_counters, struct rdma *rdma, mana_request,
           struct ext_counters_response *reply)
{
    memcpy(reply->counters, fabric_counters(&rdma->fabric)->extended, sizeof(reply->counters));
    return MANA_STATUS_OK;
}

const struct command adapter_commands[] = {
    PF_COMMAND(RDMA, MANA_CMD_QUERY_CAPABILITIES, query_capabilities),
    PF_COMMAND(RDMA, MANA_CMD_CREATE_ADAPTER, create_adapter),
    PF_COMMAND(RDMA, MANA_CMD_DESTROY_ADAPTER, destroy_adapter),
    PF_COMMAND(RDMA, MANA_CMD_CONFIGURE_IP, configure_ip),
    PF_COMMAND(RDMA, MANA_CMD_CONFIGURE_MAC, configure_mac),
    PF_COMMAND(RDMA, MANA_CMD_QUERY_PORT_COUNTERS, query_port_counters),
    PF_COMMAND(RDMA, EXT_QUERY_CAPABILITIES, query_extensions),
    PF_COMMAND(RDMA, EXT_QUERY_COUNTERS, query_extended_counters),
    {0},
};
