/* Commands about links and their addresses. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "offload/offload.h"

const struct command link_show_command = {
    .name = "link show",
    .summary = "List the ports and their state",
    .arguments = (const struct argument[]){ANY_DEVICE, {0}},
    .run = handle_device_listing,
    .method = "link.list",
    .table =
        &(const struct table){
            "there is no link; add one with 'rnicctl link add'",
            {
                {"DEVICE", .field = "device"},
                {"PORT", .field = "port"},
                {"TYPE", .field = "type"},
                {"STATE", .field = "state", FORMAT_STATE},
                {"PHYSICAL_STATE", .field = "physical_state", FORMAT_STATE},
                {"NETDEV", .field = "netdev"},
                {"PATH_MTU", .field = "path_mtu"},
                {"MTU", .field = "mtu", .detail = true},
                {"MAC", .field = "mac", .detail = true},
                {"DOWNED", .field = "link_downed", .detail = true},
            },
        },
};

static int add(struct invocation *invocation)
{
    const char *socket = argument_text(invocation, "socket");
    char path[PATH_MAX];

    /* The daemon has another working folder. */
    if (socket && !realpath(socket, path))
        return fail(status_for_error(-errno),
                    "cannot find the socket %s: %s; start rnic-adapter --socket there first",
                    socket, strerror(errno));
    if (socket && json_object_set_new(invocation->params, "socket", json_string(path)))
        return fail(EXIT_USAGE, "the socket's path, %s, must be valid UTF-8", path);
    int status = handle_change(invocation);

    if (!status && strcmp(argument_text(invocation, "type"), "soft") == 0)
        offload_warn(argument_text(invocation, "netdev"));
    return status;
}

const struct command link_add_command = {
    .name = "link add",
    .summary = "Add a device",
    .arguments =
        (const struct argument[]){
            {NULL, "device", VALUE_TEXT, "NAME", "what programs will call it", .required = true},
            {"type", "type", VALUE_CHOICE, NULL,
             "a software adapter, a PCI function, or an adapter that is running already", true,
             (const char *const[]){"soft", "vfio", "vfio-user", NULL}},
            {"netdev", "netdev", VALUE_NETDEV, "IF",
             .help = "the interface whose addresses and state it takes; without one a software "
                     "adapter is local to the host"},
            {"pci", "pci", VALUE_PCI, "ADDR",
             .help = "vfio: the function, bound by 'rnicctl pci bind'"},
            {"iommu", "iommu", VALUE_CHOICE, NULL,
             "vfio: how to reach it; 'none' gives no protection from the device", false,
             (const char *const[]){"auto", "iommufd", "type1", "none", NULL}},
            {"group", "group", VALUE_TEXT, "GROUP", .help = "the group whose members may open it"},
            {"socket", "socket", VALUE_FILE, "PATH",
             .help = "vfio-user: where the adapter listens"},
            {"--no-extensions", "no_extensions", VALUE_FLAG,
             .help = "soft: offer only what MANA hardware has"},
            {"--max-page-size", "max_page_size", VALUE_SIZE, "SIZE",
             .help = "the largest page size to use"},
            {"--vectors", "vectors", VALUE_COUNT, "N",
             .help = "soft: the number of interrupt vectors"},
            {"--command-timeout", "command_timeout_ms", VALUE_COUNT, "MS",
             .help = "how many milliseconds the adapter has to answer a command"},
            {0},
        },
    .run = add,
    .example = "link add rnic1 type soft netdev eth0",
    .method = "link.add",
};

const struct command link_delete_command = {
    .name = "link delete",
    .summary = "Delete a device",
    .arguments = (const struct argument[]){THE_DEVICE, {0}},
    .run = handle_change,
    .description = "Its programs get IBV_EVENT_DEVICE_FATAL.",
    .method = "link.delete",
};

const struct command gid_show_command = {
    .name = "gid show",
    .summary = "List the GIDs, with the index that programs ask for",
    .arguments = (const struct argument[]){ANY_DEVICE, {0}},
    .run = handle_listing,
    .method = "gid.list",
    .table =
        &(const struct table){
            "there is no GID; give the link's interface an address",
            {
                {"DEVICE", .field = "device"},
                {"INDEX", .field = "index"},
                {"GID", .field = "gid"},
                {"ADDRESS", .field = "address"},
                {"NETDEV", .field = "netdev"},
                {"VLAN", .field = "vlan"},
                {"TYPE", .field = "type", .detail = true},
            },
        },
};
