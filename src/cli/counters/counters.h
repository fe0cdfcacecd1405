/* Counters as rnicctl shows them: totals, rates between two samples, and Prometheus metrics. */
#pragma once

#include <stdint.h>

#include "invocation/command.h"
#include "output/output.h"

/* The kinds of object that `resource show` lists. Ends with NULL. */
extern const char *const resource_kinds[];

/* print.c: prints what stats.devices gave. Without -d it leaves out what is zero. */
void counters_print_devices(const json_t *devices);

/* print.c: prints what stats.qps gave. */
void counters_print_qps(const json_t *qps);

/* print.c: prints a report of rates in at most `lines` lines, the busiest first. */
void counters_print_rates(const json_t *report, size_t lines);

/* rates.c: returns whether a counter is a level, which has no rate. */
bool counter_is_gauge(const char *name);

struct rate_watch {
    /* Its "device", "qp" and "pid" select; "interval" and "count" pace. */
    const struct invocation *invocation;
    void (*print)(const json_t *report); /* unless -j */
    bool (*wait)(uint64_t deadline_ns);  /* returns whether to go on */
};

/* rates.c: prints a report, as docs/socket.md describes it, at each interval. Returns an exit
 * status. */
int counters_watch(const struct rate_watch *watch);

/* prometheus.c: prints the metrics of the selected devices. Returns an exit status. */
int counters_print_metrics(json_t *selection, bool with_qps);
