/* Counters as rnicctl shows them: totals, rates between two samples, and Prometheus metrics. */
#pragma once

#include "output/output.h"

/* Prints what stats.devices gave. Without -d it leaves out the counters that are zero. */
void counters_print_devices(const json_t *devices);

/* Shows the selected queue pairs as `table` does, with their counters. Returns an exit status. */
int counters_show_with_qps(json_t *params, const struct table *table);
