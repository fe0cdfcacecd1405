/* Handlers for the commands that are one method each. */
#include <stdio.h>

#include "commands/commands.h"
#include "counters/counters.h"
#include "invocation/rpc.h"

static int show(const char *method, json_t *params, const struct table *table,
                void (*print)(const json_t *result))
{
    json_t *result;

    if (options.json && !options.pretty)
        return rpc_call_and_print(method, params);
    int status = rpc_call(method, params, &result);

    if (status)
        return status;
    output_timestamp();
    if (options.json)
        output_json(result);
    else if (table)
        output_table(table, result);
    else if (print)
        print(result);
    json_decref(result);
    return EXIT_DONE;
}

int show_result(const char *method, json_t *params, void (*print)(const json_t *result))
{
    return show(method, params, NULL, print);
}

int show_rows(const char *method, json_t *params, const struct table *table)
{
    return show(method, params, table, NULL);
}

int handle_listing(struct invocation *invocation)
{
    return show_rows(invocation->command->method, invocation->params, invocation->command->table);
}

int handle_change(struct invocation *invocation)
{
    return show_result(invocation->command->method, invocation->params, NULL);
}

static void add_counters(json_t *rows, const json_t *counters)
{
    json_t *row, *match;
    size_t i, j;

    json_array_foreach (rows, i, row)
        json_array_foreach (counters, j, match)
            if (json_equal(json_object_get(row, "device"), json_object_get(match, "device")))
                json_object_set(row, "statistics", match);
}

int handle_device_listing(struct invocation *invocation)
{
    json_t *rows = NULL, *counters = NULL;

    if (!options.statistics)
        return handle_listing(invocation);
    int status = rpc_call(invocation->command->method, invocation->params, &rows);

    if (!status)
        status = rpc_call("stats.devices", invocation->params, &counters);
    if (!status && options.json) {
        add_counters(rows, counters);
        output_json(rows);
    } else if (!status) {
        output_timestamp();
        output_table(invocation->command->table, rows);
        putchar('\n');
        counters_print_devices(counters);
    }
    json_decref(counters);
    json_decref(rows);
    return status;
}
