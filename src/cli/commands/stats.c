/* `rnicctl stats`: counters, once or as rates. */
#include "commands/commands.h"
#include "counters/counters.h"

static int stats(struct invocation *invocation)
{
    return show_result("stats.devices", invocation->params, counters_print_devices);
}

const struct command stats_command = {
    .name = "stats",
    .summary = "Show counters",
    .arguments = (const struct argument[]){ANY_DEVICE, {0}},
    .run = stats,
};
