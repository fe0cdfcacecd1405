/* PF commands with which a driver learns about the function and takes on its devices. */
#include <string.h>

#include "ethernet/ethernet.h"
#include "firmware/firmware.h"
#include "mana/gdma_commands.h"
#include "rdma/device.h"

enum {
    TIMEOUT_MS = 30000, /* Linux's own default */
    MAX_MEMORY_KEYS = 1 << 24,
};

PF_HANDLER(verify_version, struct firmware *firmware, mana_verify_version_request,
           struct mana_verify_version_response *response)
{
    if (request->protocol_min > MANA_PROTOCOL_VERSION ||
        request->protocol_max < MANA_PROTOCOL_VERSION)
        return command_refuse(EXT_STATUS_INVALID, "the only protocol version is %d",
                              MANA_PROTOCOL_VERSION);
    response->protocol = MANA_PROTOCOL_VERSION;
    response->pf_flags[0] = MANA_PF_CHANNEL_TIMEOUT | MANA_PF_RESET_REQUESTS;
    if (firmware_has_huge_pages(firmware))
        response->pf_flags[0] |= MANA_PF_HUGE_PAGES;
    if (firmware->allow_extensions &&
        memcmp(request->os_text[0], EXT_DRIVER_NAME, sizeof(EXT_DRIVER_NAME)) == 0) {
        firmware->extensions = true;
        firmware->rdma->extensions = true;
        response->pf_flags[3] = EXT_SIGNATURE;
    }
    return MANA_STATUS_OK;
}

PF_HANDLER(query_resources, const struct firmware *firmware, mana_request,
           struct mana_query_resources_response *response)
{
    response->max_sqs = response->max_rqs = QUEUE_WQ_ID_LIMIT - 1;
    response->max_cqs = QUEUE_CQ_ID_LIMIT - 1;
    response->max_eqs = QUEUE_EQ_ID_LIMIT - 1;
    response->max_doorbells = DOORBELL_PAGES;
    response->max_memory_keys = MAX_MEMORY_KEYS;
    response->max_vectors = firmware->shared->interrupts.count;
    return MANA_STATUS_OK;
}

PF_HANDLER(list_devices, const struct firmware *firmware, mana_request,
           struct mana_list_devices_response *response)
{
    response->devices[response->count++].type = MANA_DEVICE_ETHERNET;
    if (!firmware->shared->profile.no_rdma)
        response->devices[response->count++].type = MANA_DEVICE_RDMA;
    return MANA_STATUS_OK;
}

PF_HANDLER(register_device, struct firmware *firmware, mana_request,
           struct mana_register_device_response *response)
{
    struct resources *shared = firmware->shared;
    struct mana_device_id device = request->device;
    bool exists = device.type == MANA_DEVICE_ETHERNET ||
                  (device.type == MANA_DEVICE_RDMA && !shared->profile.no_rdma);

    if (!exists || device.instance)
        return command_refuse(EXT_STATUS_NOT_FOUND, "there is no device %u of type %u",
                              device.instance, device.type);
    if (firmware->registered[device.type])
        return command_refuse(EXT_STATUS_WRONG_STATE, "device type %u is registered already",
                              device.type);
    if (shared->profile.grudging && !firmware->device_pages[device.type]) {
        int page = doorbells_allocate_page(&shared->queues, 0);

        if (page < 0)
            return command_refuse(EXT_STATUS_EXHAUSTED, "no doorbell page is free");
        firmware->device_pages[device.type] = (uint32_t)page;
    }
    firmware->registered[device.type] = true;
    response->pd_id = WQ_BUS_PD;
    response->memory_key = WQ_BUS_KEY;
    response->doorbell = firmware->device_pages[device.type];
    return MANA_STATUS_OK;
}

/* Whatever the device still has goes with it (inferred). */
PF_HANDLER(deregister_device, struct firmware *firmware, mana_request, void *out UNUSED)
{
    struct mana_device_id device = request->device;

    if (!firmware_device_is_registered(firmware, device))
        return command_refuse(EXT_STATUS_WRONG_STATE, "device %u of type %u is not registered",
                              device.instance, device.type);
    firmware->registered[device.type] = false;
    if (device.type == MANA_DEVICE_ETHERNET) {
        ethernet_reset(firmware->ethernet);
    } else {
        rdma_reset(firmware->rdma);
        if (firmware->extensions)
            firmware->rdma->extensions = true;
    }
    return MANA_STATUS_OK;
}

PF_HANDLER(channel_timeout, void *owner UNUSED, mana_channel_timeout_request,
           struct mana_channel_timeout_response *response)
{
    response->milliseconds = request->milliseconds ? request->milliseconds : TIMEOUT_MS;
    return MANA_STATUS_OK;
}

const struct command device_commands[] = {
    PF_COMMAND(NONE, MANA_CMD_VERIFY_VERSION, verify_version),
    PF_COMMAND(NONE, MANA_CMD_QUERY_RESOURCES, query_resources),
    PF_COMMAND(NONE, MANA_CMD_LIST_DEVICES, list_devices),
    PF_COMMAND(NONE, MANA_CMD_REGISTER_DEVICE, register_device),
    PF_COMMAND(NONE, MANA_CMD_DEREGISTER_DEVICE, deregister_device),
    PF_COMMAND(NONE, MANA_CMD_CHANNEL_TIMEOUT, channel_timeout),
    {0},
};
