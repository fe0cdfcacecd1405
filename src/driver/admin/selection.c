/* Which devices a call is about, and what its client may see of them. */
#include <string.h>

#include "admin/admin.h"
#include "admin/handlers.h"

bool admin_may_see(const struct client *client, const struct device *device)
{
    return client_is_admin(client) || device_is_visible(device, client_identity(client)->netns);
}

bool admin_may_inspect(const struct client *client, uid_t owner)
{
    return client_is_admin(client) || client_identity(client)->uid == owner;
}

bool admin_refuse_if_stopping(struct call *call)
{
    if (admin_refuses_runs())
        call_fail(call, -ESHUTDOWN, "the daemon is stopping");
    return admin_refuses_runs();
}

struct device *admin_device(struct call *call)
{
    const char *name = param_string(call_params(call), "device");
    struct device *device = device_find(name);
    struct refusal others = {""};

    if (call_refuse_bad_params(call) || admin_refuse_if_stopping(call))
        return NULL;
    if (device && admin_may_see(call_client(call), device))
        return device;
    for (device = device_next(NULL); device; device = device_next(device))
        if (admin_may_see(call_client(call), device))
            refusal_set(&others, "%s%s%s", others.text, others.text[0] ? ", " : "", device->name);
    call_fail(call, -ENODEV, "there is no device '%.64s'; %s%s", name,
              others.text[0] ? "choose from: " : "add one with 'rnicctl link add'", others.text);
    return NULL;
}

bool admin_check_selection(struct call *call)
{
    if (param_present(call_params(call), "device"))
        return admin_device(call) != NULL;
    return !call_refuse_bad_params(call) && !admin_refuse_if_stopping(call);
}

struct device *admin_next_device(struct call *call, const struct device *device)
{
    const char *name = param_string_or(call_params(call), "device", NULL);
    struct device *next = device_next(device);

    while (next &&
           (!admin_may_see(call_client(call), next) || (name && strcmp(name, next->name) != 0)))
        next = device_next(next);
    return next;
}

void admin_list_devices(struct call *call, json_t *(*describe)(const struct device *device))
{
    if (!admin_check_selection(call))
        return;
    json_t *list = json_array();

    for (struct device *device = NULL; (device = admin_next_device(call, device));)
        list = json_appended(list, describe(device));
    call_reply(call, list);
}

void admin_in_task(struct call *call, void (*body)(void *call))
{
    int error = task_start(body, call);

    if (error)
        call_fail(call, error, "the daemon cannot start on the request: %s", strerror(-error));
}

void admin_answer(void *call, int error, const char *reason)
{
    if (error)
        call_fail(call, error, "%s", reason);
    else
        call_done(call);
}
