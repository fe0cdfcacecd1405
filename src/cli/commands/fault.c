/* `rnicctl fault`: makes a software adapter lose packets or misbehave. */
#include <stdio.h>
#include <string.h>

#include "commands/commands.h"

static const char *const shares[] = {"drop", "duplicate", "reorder", "corrupt", "delay"};

static void print_packet_faults(const json_t *faults)
{
    for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
        printf("%-10s  %g%%\n", shares[i],
               100 * json_number_value(json_object_get(faults, shares[i])));
    printf("delay-time  %g ms\n", json_number_value(json_object_get(faults, "delay_us")) / 1000);
    printf("seed        %s\n", field_text(faults, "seed"));
    printf("link        %s\n", json_is_true(json_object_get(faults, "link_down")) ? "down" : "up");
}

static bool has(const struct invocation *invocation, const char *param)
{
    return json_object_get(invocation->params, param) != NULL;
}

/* Replaces "time", in seconds, with a whole number of smaller units. */
static void convert_time(struct invocation *invocation, const char *param, double per_second)
{
    double units = argument_number(invocation, "time", 0) * per_second;

    if (json_object_del(invocation->params, "time") == 0)
        json_object_set_new(invocation->params, param, json_integer((json_int_t)(units + 0.5)));
}

static int set_reply_fault(struct invocation *invocation, size_t qualifiers)
{
    convert_time(invocation, "delay_ms", 1e3);
    if (json_object_size(invocation->params) > 2 + qualifiers + has(invocation, "delay_ms"))
        return fail(EXIT_USAGE, "set the PF's faults and other faults in separate commands");
    return show_result("fault.set_pf", invocation->params, NULL);
}

static int fault(struct invocation *invocation)
{
    size_t qualifiers = has(invocation, "code") + has(invocation, "after") +
                        has(invocation, "count") + has(invocation, "status");
    const char *link = argument_text(invocation, "link_down");

    if (has(invocation, "reply"))
        return set_reply_fault(invocation, qualifiers);
    if (qualifiers)
        return fail(EXIT_USAGE, "code, after, count and status go with 'pf', as in 'pf fail'");
    if (has(invocation, "event") && json_object_size(invocation->params) > 2)
        return fail(EXIT_USAGE, "raise an event and set other faults in separate commands");
    if (has(invocation, "event"))
        return show_result("fault.raise", invocation->params, NULL);
    if (link)
        json_object_set_new(invocation->params, "link_down", json_boolean(!strcmp(link, "down")));
    convert_time(invocation, "delay_us", 1e6);
    return show_result("fault.set", invocation->params,
                       json_object_size(invocation->params) == 1 ? print_packet_faults : NULL);
}

const struct command fault_command = {
    .name = "fault",
    .summary = "Make a software adapter lose packets or misbehave",
    .arguments =
        (const struct argument[]){
            THE_DEVICE,
            {"drop", "drop", VALUE_SHARE, "SHARE",
             .help = "lose this share of the packets sent, such as 1%"},
            {"duplicate", "duplicate", VALUE_SHARE, "SHARE", .help = "send this share twice"},
            {"reorder", "reorder", VALUE_SHARE, "SHARE", .help = "let the next packet pass these"},
            {"corrupt", "corrupt", VALUE_SHARE, "SHARE", .help = "flip one bit in these"},
            {"delay", "delay", VALUE_SHARE, "SHARE", .help = "hold these back"},
            {"delay-time", "time", VALUE_SECONDS, "TIME",
             .help = "how long a delayed packet (1ms) or a late reply (1s) waits"},
            {"seed", "seed", VALUE_COUNT, "N", .help = "the same seed picks the same packets"},
            {"link", "link_down", VALUE_CHOICE, NULL, "take the link down, or bring it back", false,
             (const char *const[]){"up", "down", NULL}},
            {"clear", "clear", VALUE_FLAG, .help = "end all of the above"},
            {"pf", "reply", VALUE_CHOICE, "REPLY",
             "spoil the PF's next reply: fail, late, missing, duplicate, short or wrong; none ends "
             "that",
             false,
             (const char *const[]){"fail", "late", "missing", "duplicate", "short", "wrong", "none",
                                   NULL}},
            {"code", "code", VALUE_COUNT, "N", .help = "pf: only replies to this command code"},
            {"after", "after", VALUE_COUNT, "N", .help = "pf: answer this many properly first"},
            {"count", "count", VALUE_COUNT, "N", .help = "pf: spoil this many, and not one"},
            {"status", "status", VALUE_COUNT, "N", .help = "pf fail: the status to answer with"},
            {"event", "event", VALUE_CHOICE, "EVENT",
             "have the PF raise reset-request, reconfigure, rdma-suspend, rdma-resume, link-up or "
             "link-down; with vanish its registers read all ones",
             false,
             (const char *const[]){"reset-request", "reconfigure", "rdma-suspend", "rdma-resume",
                                   "link-up", "link-down", "vanish", NULL}},
            {0},
        },
    .run = fault,
    .description = "With only a device, this shows the packet faults that are set. They last until "
                   "they are cleared or the adapter is replaced, and while any is set, traffic "
                   "within the adapter goes as packets too.",
    .example = "fault rnic0 drop 1% seed 7",
};
