/* The rows of the command table, and the handlers that many of them share. */
#pragma once

#include "invocation/command.h"
#include "output/output.h"

extern const struct command run_command, status_command, reload_command, log_level_command,
    call_command, query_command, dev_show_command, dev_reset_command, dev_regs_command,
    dev_set_command, link_show_command, link_add_command, link_delete_command, gid_show_command,
    resource_show_command, stats_command, top_command, monitor_command, explain_command,
    capture_command, fault_command, doctor_command;

extern const struct command job_start_command, job_stop_command;

extern const struct command pci_list_command, pci_bind_command, pci_unbind_command,
    selftest_command, check_command;

#define ANY_DEVICE                                                                                 \
    {                                                                                              \
        NULL, "device", VALUE_DEVICE, "DEV", .help = "only this device"                            \
    }
#define THE_DEVICE                                                                                 \
    {                                                                                              \
        NULL, "device", VALUE_DEVICE, "DEV", "the device", .required = true                        \
    }

/* Calls a method, and prints its result with -j, or else through `print`. */
int show_result(const char *method, json_t *params, void (*print)(const json_t *result));

/* Calls a method, and prints its result with -j, or else as a table. */
int show_rows(const char *method, json_t *params, const struct table *table);

/* A handler: show_rows() for the row's method and table. */
int handle_listing(struct invocation *invocation);

/* The same, and with -s each device's counters too. */
int handle_device_listing(struct invocation *invocation);

/* A handler: calls the row's method, which has nothing to show. */
int handle_change(struct invocation *invocation);
