/* Methods about the daemon itself. */
#include <string.h>
#include <unistd.h>

#include "admin/handlers.h"
#include "base/clock.h"
#include "base/runtime.h"
#include "config/apply.h"
#include "service/method.h"
#include "service/monitor.h"

static uint64_t started_ns;

void daemon_note_start(void)
{
    started_ns = clock_now_ns();
}

static json_t *identity(void)
{
    return json_pack("{ss si si sb}", "version", RNIC_VERSION, "protocol", RUNTIME_PROTOCOL, "pid",
                     getpid(), "private", service_is_private());
}

void daemon_hello(struct call *call)
{
    uint32_t protocol = param_u32_or(call_params(call), "protocol", RUNTIME_PROTOCOL);

    if (call_refuse_bad_params(call))
        return;
    if (protocol != RUNTIME_PROTOCOL)
        call_fail(call, -EPROTONOSUPPORT, "rnicd %s speaks protocol %d, not %u", RNIC_VERSION,
                  RUNTIME_PROTOCOL, protocol);
    else
        call_reply(call, identity());
}

void daemon_status(struct call *call)
{
    json_t *status = identity(), *devices = json_array(), *problems = config_problems();

    for (struct device *device = NULL; (device = admin_next_device(call, device));) {
        const char *state = device_state_name(device->state);
        bool active = device_port_is_active(device);

        devices =
            json_appended(devices, json_pack("{ss ss ss ss}", "device", device->name, "type",
                                             link_type_names[device->spec.type], "state", state,
                                             "port_state", active ? "ACTIVE" : "DOWN"));
        if (device->state != DEVICE_RUNNING && device->state != DEVICE_ETHERNET_ONLY) {
            struct refusal problem;

            refusal_set(&problem, "%s is %s: %s", device->name, state, device->failure.text);
            problems = json_appended(problems, json_text(problem.text));
        }
    }
    json_t *rest = json_pack(
        "{sI sI ss sb so so}", "uptime", (json_int_t)((clock_now_ns() - started_ns) / NS_PER_S),
        "clients", (json_int_t)service_clients() - 1, "log_level", log_level_name(log_get_level()),
        "healthy", !json_array_size(problems), "problems", problems, "devices", devices);

    if (json_object_update_new(status, rest)) {
        json_decref(status);
        status = NULL;
    }
    call_reply(call, status);
}

void daemon_methods(struct call *call)
{
    json_t *list = json_array();
    const struct method *method;

    for (size_t i = 0; (method = method_at(i)); i++)
        list = json_appended(list, json_pack("{ss ss}", "name", method->name, "access",
                                             method->access == METHOD_ADMIN ? "admin" : "anyone"));
    call_reply(call, list);
}

static void on_reloaded(void *call, int error, const char *reason)
{
    if (error) {
        call_fail(call, error, "the configuration stays as it was: %s", reason);
    } else {
        log_info("reloaded the configuration");
        call_done(call);
    }
}

void daemon_reload(struct call *call)
{
    config_reload(on_reloaded, call);
}

void daemon_set_log_level(struct call *call)
{
    struct params params = call_params(call);
    int level = log_level_from_name(param_string(params, "level"));

    if (level < 0)
        param_reject(params, "level", "must be one of: off, error, warning, info, debug");
    if (call_refuse_bad_params(call))
        return;
    log_set_level(level);
    call_done(call);
}

static bool may_see_event(const struct client *client, const json_t *event)
{
    const json_t *uid = json_object_get(event, "uid");
    const char *name = json_string_value(json_object_get(event, "device"));
    const struct device *device = name ? device_find(name) : NULL;

    return (!uid || admin_may_inspect(client, json_integer_value(uid))) &&
           (!device || admin_may_see(client, device));
}

void daemon_subscribe(struct call *call)
{
    int error = monitor_subscribe(call_client(call), may_see_event);

    admin_answer(call, error, strerror(-error));
}
