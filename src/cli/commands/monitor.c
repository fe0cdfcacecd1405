/* `rnicctl monitor`: prints events as they happen. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "commands/commands.h"
#include "invocation/rpc.h"
#include "invocation/watch.h"

static bool selects(const struct invocation *invocation, const json_t *event, const char *param)
{
    const json_t *wanted = json_object_get(invocation->params, param);

    return !wanted || json_equal(wanted, json_object_get(event, param));
}

static void print_event(const json_t *event)
{
    if (options.json) {
        output_json(event);
        return;
    }
    if (options.timestamps)
        printf("[%s] ", output_format(json_object_get(event, "time"), FORMAT_TIME).text);
    printf("%s%-6s%s  %s\n", output_colour(COLOUR_HEADING), field_text(event, "kind"),
           output_colour(COLOUR_END), field_text(event, "message"));
}

static int monitor(struct invocation *invocation)
{
    double left = argument_number(invocation, "count", -1);
    int error = rpc_try("monitor.subscribe", NULL, NULL);

    watch_begin();
    if (!error)
        remark("watching %s; Ctrl-C ends it", rpc_path());
    while (!error && left && !fflush(stdout)) {
        json_t *event = NULL;

        error = rpc_next_notification(&event, 0);
        if (error == -ETIMEDOUT && watch_wait(rpc_socket(), UINT64_MAX) == WATCH_STOP)
            return EXIT_DONE;
        if (error == -ETIMEDOUT)
            error = 0;
        if (event && selects(invocation, event, "kind") && selects(invocation, event, "device")) {
            print_event(event);
            left--;
        }
        json_decref(event);
    }
    return rpc_report(error);
}

const struct command monitor_command = {
    .name = "monitor",
    .summary = "Print events as they happen",
    .arguments =
        (const struct argument[]){
            {NULL, "kind", VALUE_CHOICE, NULL, "only events of this kind", false,
             (const char *const[]){"device", "link", "gid", "client", "qp", "cm", NULL}},
            {"dev", "device", VALUE_DEVICE, "DEV", .help = "only this device's"},
            {"--count", "count", VALUE_COUNT, "N", .help = "stop after this many"},
            {0},
        },
    .run = monitor,
    .description = "With -j each event is one line of JSON. A queue pair's failures are shown only "
                   "to its owner and to administrators.",
    .example = "-t monitor",
};
