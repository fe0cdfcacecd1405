/* The first stages of bring-up: agreeing a version, and finding and registering the devices. */
#include "device/life.h"

#include "device/vport.h"
#include "extension/commands.h"
#include "gdma/command.h"
#include "gdma/vectors.h"
#include "mana/ethernet_commands.h"
#include "mana/registers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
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
        device->gdma.timeout_ms = response.milliseconds;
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
    gdma->ordered = response.pf_flags[3] == EXT_SIGNATURE;
    if (gdma->ordered)
        hwc_widen(gdma);
    snprintf(device->firmware, sizeof(device->firmware), "%u.%u.%u",
             MANA_GET(MANA_VERSION_MAJOR, gdma->version),
             MANA_GET(MANA_VERSION_MINOR, gdma->version),
             MANA_GET(MANA_VERSION_MICRO, gdma->version));
    return gdma->pf_flags & MANA_PF_CHANNEL_TIMEOUT ? agree_timeout(device, why) : 0;
}

static int query_resources(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    struct mana_request request = {0};
    struct mana_query_resources_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_QUERY_RESOURCES, &request, &response, why);

    if (error)
        return error;
    if (response.max_vectors <= VECTOR_SHARED)
        return refuse(why, -ENOSPC, "the PF allows %u MSI-X vectors, and we need %u",
                      response.max_vectors, VECTOR_SHARED + 1);
    vectors_limit(gdma, response.max_vectors, response.max_eqs);
    device_set_ethernet_capabilities(device, &response);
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
        if (id.type == MANA_DEVICE_ETHERNET && !gdma->ethernet.id.type)
            gdma->ethernet.id = id;
        if (id.type == MANA_DEVICE_RDMA && !gdma->rdma.id.type)
            gdma->rdma.id = id;
    }
    if (!gdma->ethernet.id.type)
        return refuse(why, -ENODEV, "the PF lists no Ethernet device for this function");
    if (!gdma->rdma.id.type && !bus_info(gdma->bus)->client_maps)
        return refuse(why, -ENODEV,
                      "the PF lists no RDMA device, and raw Ethernet needs a link of type vfio");
    return query_resources(device, why);
}

static int register_device(struct gdma *gdma, struct gdma_device *device, struct refusal *why)
{
    struct mana_request request = {.device = device->id};
    struct mana_register_device_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_REGISTER_DEVICE, &request, &response, why);

    if (error)
        return error;
    *device = (struct gdma_device){device->id, true, response.pd_id, response.memory_key,
                                   response.doorbell};
    return gdma_check_doorbell(gdma, response.doorbell, why);
}

static void deregister(struct gdma *gdma, struct gdma_device *device)
{
    struct mana_request request = {.device = device->id};

    if (device->registered)
        GDMA_DESTROY(gdma, MANA_CMD_DEREGISTER_DEVICE, &request);
    device->registered = false;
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

static int read_vport(struct device *device, uint32_t index, bool needs_registering,
                      struct refusal *why)
{
    struct mana_query_vport_request request = {.index = index};
    struct mana_query_vport_response response;
    struct vport *vport = &device->vports[index];
    int error = GDMA_CALL(&device->gdma, MANA_CMD_QUERY_VPORT, &request, &response, why);

    vport->handle = response.vport;
    vport->needs_registering = needs_registering;
    memcpy(vport->mac, response.mac, sizeof(vport->mac));
    return error;
}

static int read_vports(struct device *device, struct refusal *why)
{
    struct mana_query_ethernet_request request = {
        .major = MANA_ETHERNET_MAJOR,
        .minor = MANA_ETHERNET_MINOR,
        .micro = MANA_ETHERNET_MICRO,
    };
    struct mana_query_ethernet_response response;
    int error = GDMA_CALL(&device->gdma, MANA_CMD_QUERY_ETHERNET, &request, &response, why);

    if (error)
        return error;
    if (!response.vports)
        return refuse(why, -ENODEV, "the Ethernet device has no port");
    uint32_t count = MIN(response.vports, UINT8_MAX); /* verbs numbers ports in a byte */
    bool is_physical = bus_info(device->gdma.bus)->device_id != MANA_PCI_DEVICE_VF;

    device->vports = calloc(count, sizeof(*device->vports));
    if (!device->vports)
        return refuse_no_memory(why);
    device->vport_count = count;
    for (uint32_t i = 0; !error && i < count; i++)
        error = read_vport(device, i, is_physical && !response.bare_metal, why);
    if (error)
        return error;
    memcpy(device->mac, device->vports[0].mac, sizeof(device->mac));
    device->node_guid = guid_from_mac(device->mac);
    return 0;
}

int device_register_ethernet(struct device *device, struct refusal *why)
{
    int error = register_device(&device->gdma, &device->gdma.ethernet, why);

    return error ? error : read_vports(device, why);
}

void device_deregister_ethernet(struct device *device)
{
    deregister(&device->gdma, &device->gdma.ethernet);
    free(device->vports);
    device->vports = NULL;
    device->vport_count = 0;
}

int device_register_rdma(struct device *device, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    int error = gdma->rdma.id.type ? register_device(gdma, &gdma->rdma, why) : 0;

    gdma->doorbell_page = gdma->rdma.doorbell_page;
    return error;
}

void device_deregister_rdma(struct device *device)
{
    deregister(&device->gdma, &device->gdma.rdma);
}
