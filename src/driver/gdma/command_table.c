/* The tables of PF commands and statuses. */
#include "gdma/command_table.h"

#include "base/macros.h"
#include "extension/commands.h"
#include "mana/counters.h"
#include "mana/ethernet_commands.h"
#include "mana/rdma_commands.h"

#include <errno.h>
#include <stdlib.h>

#define ROW(code_, addressee_, ...)                                                                \
    {                                                                                              \
        .code = (code_), .addressee = (addressee_), .name = __VA_ARGS__                            \
    }

static const struct command_kind commands[] = {
    ROW(MANA_CMD_VERIFY_VERSION, TO_FUNCTION, "verify the version"),
    ROW(MANA_CMD_QUERY_RESOURCES, TO_FUNCTION, "report its resources", .query = true),
    ROW(MANA_CMD_LIST_DEVICES, TO_FUNCTION, "list its devices", .query = true),
    ROW(MANA_CMD_REGISTER_DEVICE, TO_GIVEN, "register a device"),
    ROW(MANA_CMD_DEREGISTER_DEVICE, TO_GIVEN, "deregister a device"),
    ROW(MANA_CMD_TEST_EQ, TO_GIVEN, "test an EQ", .query = true),
    ROW(MANA_CMD_CREATE_QUEUE, TO_GIVEN, "create an EQ"),
    ROW(MANA_CMD_DISABLE_QUEUE, TO_GIVEN, "destroy an EQ"),
    ROW(MANA_CMD_ALLOCATE_DOORBELL, TO_FUNCTION, "allocate a doorbell page"),
    ROW(MANA_CMD_FREE_DOORBELL, TO_FUNCTION, "free a doorbell page"),
    ROW(MANA_CMD_CREATE_REGION, TO_FUNCTION, "create a DMA region"),
    ROW(MANA_CMD_ADD_PAGES, TO_FUNCTION, "add pages to a DMA region"),
    ROW(MANA_CMD_DESTROY_REGION, TO_FUNCTION, "destroy a DMA region"),
    ROW(MANA_CMD_CHANNEL_TIMEOUT, TO_FUNCTION, "agree a timeout"),
    ROW(MANA_CMD_CREATE_PD, TO_FUNCTION, "create a protection domain"),
    ROW(MANA_CMD_DESTROY_PD, TO_FUNCTION, "destroy a protection domain"),
    ROW(MANA_CMD_CREATE_MR, TO_FUNCTION, "create a memory key",
        .request_version = MANA_CREATE_MR_REQUEST_VERSION),
    ROW(MANA_CMD_DESTROY_MR, TO_FUNCTION, "destroy a memory key"),
    ROW(MANA_CMD_ALLOCATE_DM, TO_FUNCTION, "allocate device memory"),
    ROW(MANA_CMD_DESTROY_DM, TO_FUNCTION, "free device memory"),

    ROW(MANA_CMD_QUERY_ETHERNET, TO_ETHERNET, "describe its Ethernet device", .query = true,
        .response_version = MANA_QUERY_ETHERNET_RESPONSE_VERSION,
        .least_response = offsetof(struct mana_query_ethernet_response, frame_size)),
    ROW(MANA_CMD_QUERY_VPORT, TO_ETHERNET, "describe its port", .query = true),
    ROW(MANA_CMD_CONFIGURE_TRANSMIT, TO_ETHERNET, "configure a virtual port"),
    ROW(MANA_CMD_CREATE_WQ, TO_ETHERNET, "create an Ethernet queue",
        .request_version = MANA_CREATE_WQ_REQUEST_VERSION,
        .response_version = MANA_CREATE_WQ_RESPONSE_VERSION,
        .least_response = sizeof(struct mana_create_wq_response)),
    ROW(MANA_CMD_DESTROY_WQ, TO_ETHERNET, "destroy an Ethernet queue"),
    ROW(MANA_CMD_CONFIGURE_RECEIVE, TO_ETHERNET, "steer received frames",
        .request_version = MANA_CONFIGURE_RECEIVE_REQUEST_VERSION,
        .least_response = sizeof(struct mana_response)),
    ROW(MANA_CMD_REGISTER_VPORT, TO_ETHERNET, "register a virtual port"),
    ROW(MANA_CMD_DEREGISTER_VPORT, TO_ETHERNET, "deregister a virtual port"),
    ROW(MANA_CMD_REGISTER_FILTER, TO_ETHERNET, "register a MAC filter"),
    ROW(MANA_CMD_DEREGISTER_FILTER, TO_ETHERNET, "deregister a MAC filter"),

    ROW(MANA_CMD_QUERY_CAPABILITIES, TO_RDMA, "report its capabilities", .query = true,
        .response_version = MANA_CAPABILITIES_RESPONSE_VERSION,
        .least_response = offsetof(struct mana_capabilities_response, features)),
    ROW(MANA_CMD_CREATE_ADAPTER, TO_RDMA, "create the RDMA adapter",
        .request_version = MANA_CREATE_ADAPTER_REQUEST_VERSION),
    ROW(MANA_CMD_DESTROY_ADAPTER, TO_RDMA, "destroy the RDMA adapter"),
    ROW(MANA_CMD_CONFIGURE_IP, TO_RDMA, "configure an IP address"),
    ROW(MANA_CMD_CONFIGURE_MAC, TO_RDMA, "configure its MAC address"),
    ROW(MANA_CMD_CREATE_UD_QP, TO_RDMA, "create a datagram queue pair"),
    ROW(MANA_CMD_DESTROY_UD_QP, TO_RDMA, "destroy a datagram queue pair"),
    ROW(MANA_CMD_CREATE_CQ, TO_RDMA, "create a CQ"),
    ROW(MANA_CMD_DESTROY_CQ, TO_RDMA, "destroy a CQ"),
    ROW(MANA_CMD_CREATE_RC_QP, TO_RDMA, "create a queue pair"),
    ROW(MANA_CMD_DESTROY_QP, TO_RDMA, "destroy a queue pair"),
    ROW(MANA_CMD_MODIFY_QP, TO_RDMA, "modify a queue pair",
        .request_version = MANA_MODIFY_QP_REQUEST_VERSION),
    ROW(MANA_CMD_QUERY_PORT_COUNTERS, TO_RDMA, "report its port counters", .query = true,
        .response_version = MANA_PORT_COUNTERS_RESPONSE_VERSION,
        .least_response = sizeof(struct mana_response) + MANA_COUNTER_TX_BYTES * sizeof(uint64_t)),
    ROW(MANA_CMD_QUERY_DEVICE_COUNTERS, TO_RDMA, "report its congestion counters", .query = true),

    ROW(EXT_QUERY_CAPABILITIES, TO_RDMA, "report its extensions", .query = true),
    ROW(EXT_CREATE_CQ, TO_RDMA, "create a CQ"),
    ROW(EXT_RESIZE_CQ, TO_RDMA, "resize a CQ"),
    ROW(EXT_REPLACE_MR, TO_RDMA, "replace a memory region"),
    ROW(EXT_CREATE_QP, TO_RDMA, "create a queue pair"),
    ROW(EXT_QUERY_QPS, TO_RDMA, "describe queue pairs", .query = true),
    ROW(EXT_CREATE_SRQ, TO_RDMA, "create a shared receive queue"),
    ROW(EXT_MODIFY_SRQ, TO_RDMA, "modify a shared receive queue"),
    ROW(EXT_DESTROY_SRQ, TO_RDMA, "destroy a shared receive queue"),
    ROW(EXT_RESIZE_SRQ, TO_RDMA, "resize a shared receive queue"),
    ROW(EXT_MODERATE_CQ, TO_RDMA, "moderate a CQ"),
    ROW(EXT_ATTACH_GROUP, TO_RDMA, "attach a queue pair to a multicast group"),
    ROW(EXT_DETACH_GROUP, TO_RDMA, "detach a queue pair from a multicast group"),
    ROW(EXT_CREATE_XRC_TARGET, TO_RDMA, "create an XRC receive queue pair"),
    ROW(EXT_READ_FAULTS, TO_RDMA, "report its faults", .query = true),
    ROW(EXT_QUERY_COUNTERS, TO_RDMA, "report its own counters", .query = true),
};

static const struct {
    uint32_t status;
    int error;
    const char *meaning;
} statuses[] = {
    {MANA_STATUS_OK, -EPROTO, "done, with pages still to come"},
    {MANA_STATUS_MORE_ENTRIES, -EPROTO, "more entries, when none is left"},
    {MANA_STATUS_UNKNOWN_COMMAND, -EOPNOTSUPP, "it has no such command"},
    {EXT_STATUS_INVALID, -EINVAL, "a field is out of range"},
    {EXT_STATUS_NOT_FOUND, -EINVAL, "it has no such object"},
    {EXT_STATUS_BUSY, -EBUSY, "the object is in use"},
    {EXT_STATUS_EXHAUSTED, -ENOMEM, "it is out of resources"},
    {EXT_STATUS_WRONG_STATE, -EINVAL, "the object is in the wrong state"},
    {EXT_STATUS_BAD_ADDRESS, -EFAULT, "a page is not mapped"},
    {EXT_STATUS_ADDRESS_IN_USE, -EADDRINUSE, "UDP port 4791 is taken on that address"},
};

const struct command_kind *command_kind(uint32_t code)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (commands[i].code == code)
            return &commands[i];
    abort();
}

int command_status_error(uint32_t status, const char **meaning)
{
    for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
        if (statuses[i].status == status) {
            *meaning = statuses[i].meaning;
            return statuses[i].error;
        }
    }
    *meaning = "its meaning is not public";
    return -EPROTO;
}
