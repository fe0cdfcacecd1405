/* The table of the operators' methods. */
#include "admin/admin.h"

#include "admin/handlers.h"
#include "run/injection.h"
#include "service/method.h"

static const struct method methods[] = {
    {"daemon.hello", METHOD_ANYONE, daemon_hello},
    {"daemon.status", METHOD_ANYONE, daemon_status},
    {"daemon.methods", METHOD_ANYONE, daemon_methods},
    {"daemon.hold", METHOD_ANYONE, runs_hold},
    {"daemon.reload", METHOD_ADMIN, daemon_reload},
    {"daemon.stop", METHOD_ADMIN, runs_stop_daemon},
    {"run.join", METHOD_ANYONE, runs_join},
    {"run.keep", METHOD_ADMIN, runs_keep},
    {"run.unreached", METHOD_ANYONE, runs_unreached},
    {"run.end", METHOD_ANYONE, runs_end},
    {"log.set_level", METHOD_ADMIN, daemon_set_log_level},
    {"monitor.subscribe", METHOD_ANYONE, daemon_subscribe},
    {"explain.list", METHOD_ANYONE, explain_list},
    {"explain.report", METHOD_ANYONE, explain_report},
    {"dev.list", METHOD_ANYONE, dev_list},
    {"dev.query", METHOD_ANYONE, dev_query},
    {"dev.registers", METHOD_ADMIN, dev_registers},
    {"dev.reset", METHOD_ADMIN, dev_reset},
    {"dev.set_netns", METHOD_ADMIN, dev_set_netns},
    {"link.list", METHOD_ANYONE, link_list},
    {"link.add", METHOD_ADMIN, link_add},
    {"link.delete", METHOD_ADMIN, link_delete},
    {"gid.list", METHOD_ANYONE, gid_list},
    {"resource.summary", METHOD_ANYONE, resource_summary},
    {"resource.list", METHOD_ANYONE, resource_list},
    {"stats.devices", METHOD_ANYONE, stats_devices},
    {"stats.qps", METHOD_ANYONE, stats_qps},
    {"sysfs.refresh", METHOD_ANYONE, stats_refresh_sysfs},
    {"capture.start", METHOD_ADMIN, capture_start},
    {"capture.stop", METHOD_ADMIN, capture_stop},
    {"fault.set", METHOD_ADMIN, fault_set},
    {"fault.set_pf", METHOD_ADMIN, fault_set_pf},
    {"fault.raise", METHOD_ADMIN, fault_raise},
};

int admin_start(void)
{
    daemon_note_start();
    injection_start();
    return methods_add(methods, ARRAY_SIZE(methods));
}

void admin_stop(void)
{
    dev_forget_namespaces();
    injection_stop();
    runs_forget();
}
