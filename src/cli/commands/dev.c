/* Commands about devices. */
#include <stdio.h>

#include "commands/commands.h"

const struct command dev_show_command = {
    .name = "dev show",
    .summary = "List the devices",
    .arguments = (const struct argument[]){ANY_DEVICE, {0}},
    .run = handle_device_listing,
    .method = "dev.list",
    .table =
        &(const struct table){
            "there is no device; add one with 'rnicctl link add'",
            {
                {"DEVICE", .field = "device"},
                {"TYPE", .field = "type"},
                {"STATE", .field = "state", FORMAT_STATE},
                {"NODE_GUID", .field = "node_guid"},
                {"FIRMWARE", .field = "firmware"},
                {"EXTENSIONS", .field = "extensions"},
                {"ADDRESS", .field = "address"},
                {"NETNS", .field = "netns"},
                {"BUS", .field = "bus", .detail = true},
                {"PCI_ID", .field = "pci_id", .detail = true},
                {"VECTORS", .field = "vectors", .detail = true},
                {"ADAPTER_PID", .field = "adapter_pid", .detail = true},
                {"RESTARTS", .field = "restarts", .detail = true},
                {"LAST_FAILURE", .field = "failure", .detail = true},
            },
        },
};

static void print_capabilities(const json_t *capabilities, bool extensions)
{
    const json_t *capability;
    int column = 0;
    size_t i;

    json_array_foreach (capabilities, i, capability) {
        if (json_is_true(json_object_get(capability, "extension")) != extensions)
            continue;
        if (!column)
            puts(extensions ? "  capabilities that the software adapter adds"
                            : "  capabilities of MANA");
        if (!column || column > 60)
            column = printf("%s   ", column ? "\n" : "");
        column += printf(" %s", field_text(capability, "name"));
    }
    if (column)
        putchar('\n');
}

static void print_query(const json_t *devices)
{
    const json_t *device;
    size_t i;

    json_array_foreach (devices, i, device) {
        json_t *identity = json_copy((json_t *)device), *value;
        const char *key;
        void *next;

        json_object_del(identity, "device");
        json_object_foreach_safe(identity, next, key, value)
        {
            if (json_is_null(value))
                json_object_del(identity, key);
        }
        json_object_set_new(
            identity, "page_sizes",
            json_string(output_format(json_object_get(device, "page_sizes"), FORMAT_BYTES).text));
        printf("%s%s%s%s\n", i ? "\n" : "", output_colour(COLOUR_HEADING),
               field_text(device, "device"), output_colour(COLOUR_END));
        output_members(identity, 2);
        puts("  limits");
        output_members(json_object_get(device, "limits"), 4);
        print_capabilities(json_object_get(device, "capabilities"), false);
        print_capabilities(json_object_get(device, "capabilities"), true);
        json_decref(identity);
    }
    if (!json_array_size(devices))
        remark("%s", dev_show_command.table->empty);
}

static int query(struct invocation *invocation)
{
    return show_result("dev.query", invocation->params, print_query);
}

const struct command query_command = {
    .name = "query",
    .summary = "Show a device's identity, limits and capabilities",
    .arguments = (const struct argument[]){ANY_DEVICE, {0}},
    .run = query,
};

const struct command dev_reset_command = {
    .name = "dev reset",
    .summary = "Reset a device and start it again",
    .arguments = (const struct argument[]){THE_DEVICE, {0}},
    .run = handle_change,
    .description = "Its programs get IBV_EVENT_DEVICE_FATAL, and may open it again.",
    .method = "dev.reset",
};

const struct command dev_regs_command = {
    .name = "dev regs",
    .summary = "Read and decode a device's registers",
    .arguments = (const struct argument[]){THE_DEVICE, {0}},
    .run = handle_listing,
    .method = "dev.registers",
    .table =
        &(const struct table){
            .columns =
                {
                    {"OFFSET", .field = "offset"},
                    {"REGISTER", .field = "name"},
                    {"VALUE", .field = "value"},
                    {"MEANING", .field = "meaning"},
                },
        },
};
