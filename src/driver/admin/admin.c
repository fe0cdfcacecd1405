/* The table of the operators' methods. */
#include "admin/admin.h"

#include "admin/handlers.h"
#include "service/method.h"

static const struct method methods[] = {
    {"daemon.hello", METHOD_ANYONE, daemon_hello},
    {"daemon.status", METHOD_ANYONE, daemon_status},
    {"daemon.methods", METHOD_ANYONE, daemon_methods},
    {"daemon.hold", METHOD_ANYONE, runs_hold},
    {"daemon.reload", METHOD_ADMIN, daemon_reload},
    {"log.set_level", METHOD_ADMIN, daemon_set_log_level},
    {"monitor.subscribe", METHOD_ANYONE, daemon_subscribe},
    {"explain.list", METHOD_ANYONE, runs_explain},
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
    {"capture.start", METHOD_ADMIN, capture_start},
    {"capture.stop", METHOD_ADMIN, capture_stop},
    {"fault.set", METHOD_ADMIN, fault_set},
    {"fault.set_pf", METHOD_ADMIN, fault_set_pf},
    {"fault.raise", METHOD_ADMIN, fault_raise},
};

int admin_start(void)
{
    daemon_note_start();
    return methods_add(methods, ARRAY_SIZE(methods));
}

void admin_stop(void)
{
    dev_forget_namespaces();
}
