/* `rnicctl stats`: counters, once, as rates, or as metrics. */
#include <stdio.h>

#include "commands/commands.h"
#include "counters/counters.h"
#include "invocation/watch.h"

static bool wait_quietly(uint64_t deadline_ns)
{
    return watch_wait(-1, deadline_ns) == WATCH_TIME;
}

static void print_report(const json_t *report)
{
    printf("[%s] each second, over %.3g s\n",
           output_format(json_object_get(report, "time"), FORMAT_TIME).text,
           json_number_value(json_object_get(report, "interval")));
    if (options.details)
        counters_print_devices(json_object_get(report, "devices"));
    counters_print_rates(report, SIZE_MAX);
    putchar('\n');
}

static int stats(struct invocation *invocation)
{
    json_t *params = invocation->params;
    bool with_qps = json_object_get(params, "qp") != NULL;
    bool paced = json_object_get(params, "interval") || json_object_get(params, "count");

    if (argument_text(invocation, "qp")) /* "all" */
        json_object_del(params, "qp");
    if (argument_flag(invocation, "prometheus") && (paced || options.json))
        return fail(EXIT_USAGE, "--prometheus prints totals in its own format, so it goes with "
                                "neither -j nor an interval");
    if (argument_flag(invocation, "prometheus"))
        return counters_print_metrics(params, with_qps);
    if (paced)
        return counters_watch(&(struct rate_watch){invocation, print_report, wait_quietly});
    return with_qps ? show_result("stats.qps", params, counters_print_qps)
                    : show_result("stats.devices", params, counters_print_devices);
}

const struct command stats_command = {
    .name = "stats",
    .summary = "Show counters, or their rates",
    .arguments =
        (const struct argument[]){
            ANY_DEVICE,
            {"qp", "qp", VALUE_COUNT, "N", "the counters of this queue pair, or with 'all' of each",
             false, (const char *const[]){"all", NULL}},
            {"--interval", "interval", VALUE_SECONDS, "TIME",
             .help = "print the rates of each device, process and queue pair this often"},
            {"--count", "count", VALUE_COUNT, "N", .help = "stop after this many intervals"},
            {"--prometheus", "prometheus", VALUE_FLAG,
             .help = "print metrics in Prometheus's text format"},
            {0},
        },
    .run = stats,
    .description =
        "Counters that are zero are left out, unless -d asks for them. Only a software adapter "
        "with its extensions counts for each queue pair. 'statistic' is the same command.",
    .example = "stats rnic0 --interval 1 --count 2",
};
