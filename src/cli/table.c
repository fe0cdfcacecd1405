/* The command table, in help's order. A group's rows stand together, "show" first. */
#include "commands/commands.h"

// clang-format off
const struct command *const commands[] = {
    &run_command,
    &check_command,
    &job_start_command,
    &job_stop_command,
    &status_command,
    &query_command,
    &dev_show_command,
    &dev_reset_command,
    &dev_regs_command,
    &dev_set_command,
    &link_show_command,
    &link_add_command,
    &link_delete_command,
    &gid_show_command,
    &pci_list_command,
    &pci_bind_command,
    &pci_unbind_command,
    &resource_show_command,
    &stats_command,
    &top_command,
    &monitor_command,
    &explain_command,
    &capture_command,
    &fault_command,
    &doctor_command,
    &selftest_command,
    &reload_command,
    &log_level_command,
    &call_command,
    NULL,
};
// clang-format on
