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

static uint32_t verify_version(void *owner, const void *in, void *out)
{
    struct firmware *firmware = owner;
    const struct mana_verify_version_request *request = in;
    struct mana_verify_version_response *response = out;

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

static uint32_t query_resources(void *owner, const void *in UNUSED, void *out)
{
    const struct firmware *firmware = owner;
    struct mana_query_resources_response *response = out;

    response->max_sqs = response->max_rqs = QUEUE_WQ_ID_LIMIT - 1;
    response->max_cqs = QUEUE_CQ_ID_LIMIT - 1;
    response->max_eqs = QUEUE_EQ_ID_LIMIT - 1;
    response->max_doorbells = DOORBELL_PAGES;
    response->max_memory_keys = MAX_MEMORY_KEYS;
    response->max_vectors = firmware->shared->interrupts.count;
    return MANA_STATUS_OK;
}

static uint32_t list_devices(void *owner UNUSED, const void *in UNUSED, void *out)
{
    struct mana_list_devices_response *response = out;

    response->devices[response->count++].type = MANA_DEVICE_ETHERNET;
    response->devices[response->count++].type = MANA_DEVICE_RDMA;
    return MANA_STATUS_OK;
}

static uint32_t register_device(void *owner, const void *in, void *out)
{
    struct firmware *firmware = owner;
    struct mana_device_id device = ((const struct mana_request *)in)->device;
    struct mana_register_device_response *response = out;

    if ((device.type != MANA_DEVICE_ETHERNET && device.type != MANA_DEVICE_RDMA) || device.instance)
        return command_refuse(EXT_STATUS_NOT_FOUND, "there is no device %u of type %u",
                              device.instance, device.type);
    if (firmware->registered[device.type])
        return command_refuse(EXT_STATUS_WRONG_STATE, "device type %u is registered already",
                              device.type);
    firmware->registered[device.type] = true;
    response->pd_id = FIRMWARE_PD_ID;
    response->memory_key = WQ_BUS_KEY;
    response->doorbell = DOORBELL_DRIVER_PAGE;
    return MANA_STATUS_OK;
}

/* Whatever the device still has goes with it (inferred). */
static uint32_t deregister_device(void *owner, const void *in, void *out UNUSED)
{
    struct firmware *firmware = owner;
    struct mana_device_id device = ((const struct mana_request *)in)->device;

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

static uint32_t channel_timeout(void *owner UNUSED, const void *in, void *out)
{
    const struct mana_channel_timeout_request *request = in;
    struct mana_channel_timeout_response *response = out;

    response->milliseconds = request->milliseconds ? request->milliseconds : TIMEOUT_MS;
    return MANA_STATUS_OK;
}

const struct command device_commands[] = {
    PF_COMMAND(NONE, MANA_CMD_VERIFY_VERSION, verify_version, mana_verify_version_request),
    PF_COMMAND(NONE, MANA_CMD_QUERY_RESOURCES, query_resources, mana_request),
    PF_COMMAND(NONE, MANA_CMD_LIST_DEVICES, list_devices, mana_request),
    PF_COMMAND(NONE, MANA_CMD_REGISTER_DEVICE, register_device, mana_request),
    PF_COMMAND(NONE, MANA_CMD_DEREGISTER_DEVICE, deregister_device, mana_request),
    PF_COMMAND(NONE, MANA_CMD_CHANNEL_TIMEOUT, channel_timeout, mana_channel_timeout_request),
    {0},
};
