/* Prints counters and rates for people. */
#include <stdio.h>

#include "counters/counters.h"

#define OWNER                                                                                      \
    {"DEVICE", .field = "device"}, {"PID", .field = "pid"},                                        \
    {                                                                                              \
        "COMMAND", .field = "command"                                                              \
    }
#define TRAFFIC(group)                                                                             \
    {"TX", .field = group ".sent_bytes", FORMAT_BYTE_RATE},                                        \
        {"RX", .field = group ".rcvd_bytes", FORMAT_BYTE_RATE},                                    \
        {"TX_MSG/S", .field = group ".sent_messages", FORMAT_RATE},                                \
    {                                                                                              \
        "RX_MSG/S", .field = group ".rcvd_messages", FORMAT_RATE                                   \
    }
#define TROUBLE                                                                                    \
    {"RETRY/S", .field = "rates.retries", FORMAT_RATE},                                            \
        {"RNR/S", .field = "rates.rcvd_rnr_err", FORMAT_RATE},                                     \
    {                                                                                              \
        "ERR/S", .field = "rates.errors", FORMAT_RATE                                              \
    }

static void print_group(const char *title, json_t *counters)
{
    json_t *shown = json_object(), *value;
    const char *name;

    json_object_foreach (counters, name, value)
        if (options.details || json_number_value(value) != 0)
            json_object_set(shown, name, value);
    printf("  %s%s\n", title, json_object_size(shown) ? "" : ": all zero");
    output_members(shown, 4);
    json_decref(shown);
}

void counters_print_devices(const json_t *devices)
{
    json_t *device, *group;
    const char *title;
    size_t i;

    json_array_foreach (devices, i, device) {
        printf("%s%s%s%s\n", i ? "\n" : "", output_colour(COLOUR_HEADING),
               field_text(device, "device"), output_colour(COLOUR_END));
        json_object_foreach (device, title, group)
            if (json_is_object(group))
                print_group(title, group);
    }
    if (!json_array_size(devices))
        remark("there is no device");
}

void counters_print_qps(const json_t *qps)
{
    static const struct table table = {
        "there is no queue pair",
        {
            OWNER,
            {"QP", .field = "qp"},
            {"STATE", .field = "state", FORMAT_STATE},
            {"SQ_PSN", .field = "sq_psn"},
            {"RQ_PSN", .field = "rq_psn"},
            {"TX_BYTES", .field = "counters.sent_bytes"},
            {"RX_BYTES", .field = "counters.rcvd_bytes"},
            {"TX_MSGS", .field = "counters.sent_messages"},
            {"RX_MSGS", .field = "counters.rcvd_messages"},
            {"RETRIES", .field = "counters.retries"},
            {"RNR", .field = "counters.rcvd_rnr_err"},
            {"ERRORS", .field = "counters.errors"},
        },
    };

    output_table(&table, qps);
}

/* Prints a blank line and as many rows as fit. Returns the lines that it took. */
static size_t print_first(const struct table *table, const json_t *rows, size_t lines)
{
    json_t *first = json_array();

    for (size_t i = 0; i + 2 < lines && i < json_array_size(rows); i++)
        json_array_append(first, json_array_get(rows, i));
    size_t count = json_array_size(first);

    if (count)
        putchar('\n');
    output_table(table, first);
    json_decref(first);
    return count ? count + 2 : 0;
}

void counters_print_rates(const json_t *report, size_t lines)
{
    static const struct table devices = {
        .columns =
            {
                {"DEVICE", .field = "device"},
                TRAFFIC("port"),
                {"TX_PKT/S", .field = "port.sent_pkts", FORMAT_RATE},
                {"RX_PKT/S", .field = "port.rcvd_pkts", FORMAT_RATE},
                {"TIMEOUT/S", .field = "port.local_ack_timeout_err", FORMAT_RATE},
                {"PF_CMD/S", .field = "driver.pf_commands", FORMAT_RATE},
            },
    };
    static const struct table processes = {
        .columns = {OWNER, {"QPS", .field = "qps"}, TRAFFIC("rates"), TROUBLE},
    };
    static const struct table qps = {
        .columns = {OWNER,
                    {"QP", .field = "qp"},
                    {"STATE", .field = "state", FORMAT_STATE},
                    TRAFFIC("rates"),
                    TROUBLE},
    };

    lines -= print_first(&devices, json_object_get(report, "devices"), lines);
    lines -= print_first(&processes, json_object_get(report, "processes"), lines / 2);
    print_first(&qps, json_object_get(report, "qps"), lines);
}
