/* Prints counters for people. */
#include <stdio.h>

#include "command.h"
#include "counters/counters.h"
#include "rpc.h"

static void print_group(const json_t *device, const char *group)
{
    json_t *shown = json_object(), *value;
    const char *name;

    json_object_foreach (json_object_get(device, group), name, value)
        if (options.details || json_number_value(value) != 0)
            json_object_set(shown, name, value);
    printf("  %s%s\n", group, json_object_size(shown) ? "" : ": all zero");
    output_members(shown, 4);
    json_decref(shown);
}

void counters_print_devices(const json_t *devices)
{
    const json_t *device;
    size_t i;

    json_array_foreach (devices, i, device) {
        printf("%s%s%s%s\n", i ? "\n" : "", output_colour(COLOUR_HEADING),
               field_text(device, "device"), output_colour(COLOUR_END));
        print_group(device, "port");
        print_group(device, "driver");
    }
}

int counters_show_with_qps(json_t *params, const struct table *table)
{
    json_t *rows;
    int status = rpc_call("resource.list", params, &rows);

    if (!status)
        output_table(table, rows);
    return status;
}
