/* The first stages of bring-up: agreeing a version, and finding and registering the devices. */
#include "device/life.h"

#include "extension/commands.h"
#include "gdma/command.h"
#include "gdma/vectors.h"
#include "mana/ethernet_commands.h"
#include "mana/registers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PROMISES                                                                                   \
    (MANA_DRIVER_TIMEOUT_CHANGES | MANA_DRIVER_LINK_EVENTS | MANA_DRIVER_DEVICE_LIST_HOLES |       \
     MANA_DRIVER_SELF_RESET | MANA_DRIVER_RECONFIGURE_EVENT)

/* An operator's own timeout stands, whatever the PF suggests. */
static int agree_timeout(struct device *device, struct refusal *why)
{
    struct mana_channel_timeout_request request = {.milliseconds = device->gdma.timeout_ms};
    struct mana_channel_timeout_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_CHANNEL_TIMEOUT, &request, &response, why);

    if (!error && response.milliseconds && !device->spec.command_timeout_ms)
        device->gdma.timeout_ms = MIN(response.milliseconds, DEVICE_LONGEST_TIMEOUT_MS);
    return error;
}

int device_verify_version(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    struct mana_verify_version_request request = {
        .protocol_min = MANA_PROTOCOL_VERSION,
        .protocol_max = MANA_PROTOCOL_VERSION,
        .driver_flags = {PROMISES},
        .os_type = MANA_OS_OTHER,
        .os_text = {EXT_DRIVER_NAME, RNIC_VERSION},
    };
    struct mana_verify_version_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_VERIFY_VERSION, &request, &response, why);

    if (error)
        return error;
    if (response.protocol != MANA_PROTOCOL_VERSION)
        return refuse(why, -EPROTONOSUPPORT, "the PF speaks protocol %" PRIu64 ", and we speak %d",
                      response.protocol, MANA_PROTOCOL_VERSION);
    gdma->pf_flags = response.pf_flags[0];
    device->capabilities.extended = gdma->ordered = response.pf_flags[3] == EXT_SIGNATURE;
    snprintf(device->firmware, sizeof(device->firmware), "%u.%u.%u",
             MANA_GET(MANA_VERSION_MAJOR, gdma->version),
             MANA_GET(MANA_VERSION_MINOR, gdma->version),
             MANA_GET(MANA_VERSION_MICRO, gdma->version));
    return gdma->pf_flags & MANA_PF_CHANNEL_TIMEOUT ? agree_timeout(device, why) : 0;
}

static int query_resources(struct gdma *gdma, struct refusal *why)
{
    struct mana_request request = {0};
    struct mana_query_resources_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_QUERY_RESOURCES, &request, &response, why);

    if (error)
        return error;
    if (response.max_vectors <= VECTOR_RELAYED)
        return refuse(why, -ENOSPC, "the PF allows %u MSI-X vectors, and we need %u",
                      response.max_vectors, VECTOR_RELAYED + 1);
    vectors_limit(gdma, response.max_vectors);
    return 0;
}

int device_find_functions(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    struct mana_request request = {0};
    struct mana_list_devices_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_LIST_DEVICES, &request, &response, why);

    if (error)
        return error;
    for (uint32_t i = 0, left = response.count; i < MANA_MAX_DEVICES && left; i++) {
        struct mana_device_id id = response.devices[i];

        left -= id.type || id.instance;
        if (id.type == MANA_DEVICE_ETHERNET && !gdma->ethernet.type)
            gdma->ethernet = id;
        if (id.type == MANA_DEVICE_RDMA && !gdma->rdma.type)
            gdma->rdma = id;
    }
    if (!gdma->ethernet.type || !gdma->rdma.type)
        return refuse(why, -ENODEV, "the PF lists no %s device for this function",
                      gdma->rdma.type ? "Ethernet" : "RDMA");
    return query_resources(gdma, why);
}

static void deregister(struct gdma *gdma, struct mana_device_id id, bool *registered)
{
    struct mana_request request = {.device = id};

    if (*registered)
        GDMA_DESTROY(gdma, MANA_CMD_DEREGISTER_DEVICE, &request);
    *registered = false;
}

/* EUI-64, as Linux forms it. */
static uint64_t guid_from_mac(const uint8_t mac[NET_MAC_SIZE])
{
    const uint8_t bytes[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};
    uint64_t guid = 0;

    for (size_t i = 0; i < sizeof(bytes); i++)
        guid = guid << 8 | bytes[i];
    return guid;
}

static int read_mac(struct device *device, struct refusal *why)
{
    struct mana_query_ethernet_request request = {
        .major = MANA_ETHERNET_MAJOR,
        .minor = MANA_ETHERNET_MINOR,
        .micro = MANA_ETHERNET_MICRO,
    };
    struct mana_query_ethernet_response response;
    struct mana_query_vport_request port_request = {.index = 0};
    struct mana_query_vport_response port;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_QUERY_ETHERNET, &request, &response, why);

    if (!error && !response.vports)
        return refuse(why, -ENODEV, "the Ethernet device has no port");
    if (!error)
        error = GDMA_CALL(&device->gdma, MANA_CMD_QUERY_VPORT, &port_request, &port, why);
    if (error)
        return error;
    memcpy(device->mac, port.mac, sizeof(device->mac));
    device->node_guid = guid_from_mac(port.mac);
    return 0;
}

int device_register_ethernet(struct device *device, struct refusal *why)
{
    struct mana_request request = {.device = device->gdma.ethernet};
    struct mana_register_device_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_REGISTER_DEVICE, &request, &response, why);

    device->life->ethernet_registered = !error;
    return error ? error : read_mac(device, why);
}

void device_deregister_ethernet(struct device *device)
{
    deregister(&device->gdma, device->gdma.ethernet, &device->life->ethernet_registered);
}

int device_register_rdma(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    struct mana_request request = {.device = gdma->rdma};
    struct mana_register_device_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_REGISTER_DEVICE, &request, &response, why);

    if (error)
        return error;
    device->life->rdma_registered = true;
    gdma->pd_id = response.pd_id;
    gdma->doorbell_page = response.doorbell;
    return gdma_check_doorbell(gdma, response.doorbell, why);
}

void device_deregister_rdma(struct device *device)
{
    deregister(&device->gdma, device->gdma.rdma, &device->life->rdma_registered);
}
