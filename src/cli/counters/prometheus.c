/* Prints state and counters in Prometheus's text format. */
#include <stdio.h>
#include <string.h>

#include "counters/counters.h"
#include "invocation/rpc.h"

static const char *const device_labels[] = {"device", NULL};
const char *const resource_kinds[] = {"qp", "cq", "mr", "mw", "pd", "srq", "ctx", "cm_id", NULL};

static const char *const process_labels[] = {"device", "pid", "command", NULL};
static const char *const qp_labels[] = {"device", "qp", "pid", "command", NULL};

static void print_heading(const char *metric, const char *type, const char *help)
{
    printf("# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
}

/* Leaves the braces open. */
static void print_labels(const char *metric, const json_t *row, const char *const *labels)
{
    printf("%s{", metric);
    for (size_t i = 0; labels[i]; i++) {
        struct cell value = output_format(json_object_get(row, labels[i]), FORMAT_PLAIN);

        printf("%s%s=\"", i ? "," : "", labels[i]);
        for (const char *at = value.text; *at; at++)
            printf(*at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        putchar('"');
    }
}

static void print_state(const char *metric, const char *help, const json_t *rows, const char *good)
{
    const json_t *row;
    size_t i;

    print_heading(metric, "gauge", help);
    json_array_foreach (rows, i, row) {
        print_labels(metric, row, device_labels);
        printf("} %d\n", !strcmp(field_text(row, "state"), good));
    }
}

static const char *without_prefix(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);

    return !strncmp(name, prefix, length) && name[length] == '_' ? name + length + 1 : name;
}

/* A metric's samples must stand together, and not every row has every counter. */
static void print_counters(const char *prefix, const json_t *rows, const char *group,
                           const char *const *labels)
{
    json_t *names = json_object(), *row, *value;
    char metric[128], help[160];
    const char *name;
    size_t i;

    json_array_foreach (rows, i, row)
        json_object_update_missing(names, json_object_get(row, group));
    json_object_foreach (names, name, value) {
        bool gauge = counter_is_gauge(name);

        snprintf(metric, sizeof(metric), "rnic_%s_%s%s", prefix, without_prefix(name, prefix),
                 gauge ? "" : "_total");
        snprintf(help, sizeof(help), "The %s counter %s of rnicctl stats.", prefix, name);
        print_heading(metric, gauge ? "gauge" : "counter", help);
        json_array_foreach (rows, i, row) {
            const json_t *count = json_object_get(json_object_get(row, group), name);

            if (count) {
                print_labels(metric, row, labels);
                printf("} %lld\n", json_integer_value(count));
            }
        }
    }
    json_decref(names);
}

static void print_objects(const json_t *processes)
{
    static const char metric[] = "rnic_process_objects";
    const json_t *process;
    size_t i;

    print_heading(metric, "gauge", "Verbs objects that a process holds.");
    json_array_foreach (processes, i, process) {
        for (const char *const *kind = resource_kinds; *kind; kind++) {
            print_labels(metric, process, process_labels);
            printf(",kind=\"%s\"} %s\n", *kind, field_text(process, *kind));
        }
    }
}

int counters_print_metrics(json_t *selection, bool with_qps)
{
    enum {
        DEVICES,
        LINKS,
        COUNTERS,
        PROCESSES,
        QPS,
        PARTS
    };
    static const char *const methods[PARTS] = {"dev.list", "link.list", "stats.devices",
                                               "resource.summary", "stats.qps"};
    json_t *parts[PARTS] = {0};
    int status = EXIT_DONE;

    for (int i = 0; !status && i < (with_qps ? PARTS : QPS); i++)
        status = rpc_call(methods[i], selection, &parts[i]);
    if (!status) {
        print_state("rnic_device_running", "Whether the device is running.", parts[DEVICES],
                    "running");
        print_state("rnic_port_active", "Whether the port is active.", parts[LINKS], "ACTIVE");
        print_counters("port", parts[COUNTERS], "port", device_labels);
        print_counters("driver", parts[COUNTERS], "driver", device_labels);
        print_counters("cm", parts[COUNTERS], "cm", device_labels);
        print_objects(parts[PROCESSES]);
        print_counters("qp", parts[QPS], "counters", qp_labels);
    }
    for (int i = 0; i < PARTS; i++)
        json_decref(parts[i]);
    return status;
}
