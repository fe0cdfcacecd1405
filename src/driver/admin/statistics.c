/* Methods that read counters. */
#include "device/statistics.h"

#include "admin/handlers.h"
#include "cm/cm.h"
#include "rdma/statistics.h"
#include "sysfs/sysfs.h"

/* Adds one device's rows to the list. Waits. */
typedef int gather_fn(struct call *call, struct device *device, json_t *list, struct refusal *why);

/*
 * Devices come and go while the task waits, so the walk is over names. Unless the call names its
 * device, one that has nothing to give is passed over.
 */
static void gather(struct call *call, gather_fn *from_device)
{
    if (!admin_check_selection(call))
        return;
    bool named = param_present(call_params(call), "device");
    json_t *names = json_array(), *list = json_array();
    struct refusal why = {"the daemon has no memory for the answer"};

    for (struct device *device = NULL; (device = admin_next_device(call, device));)
        names = json_appended(names, json_string(device->name));
    int error = names && list ? 0 : -ENOMEM;

    for (size_t i = 0; !error && i < json_array_size(names); i++) {
        struct device *device = device_find(json_string_value(json_array_get(names, i)));

        error = device ? from_device(call, device, list, &why) : 0;
        if (!named && (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV))
            error = 0;
    }
    json_decref(names);
    if (admin_refuse_if_stopping(call)) {
        json_decref(list);
    } else if (error) {
        json_decref(list);
        call_fail(call, error, "%s", why.text);
    } else {
        call_reply(call, list);
    }
}

static int from_port(UNUSED struct call *call, struct device *device, json_t *list,
                     struct refusal *why)
{
    /* The device may go during the wait. */
    json_t *row = json_pack("{ss}", "device", device->name), *cm = cm_list_counters(device);
    json_t *counters;
    int error = device_statistics(device, &counters, why);

    if (!error && (json_object_update_new(row, counters) || json_object_set(row, "cm", cm) ||
                   json_array_append(list, row)))
        error = -ENOMEM;
    json_decref(cm);
    json_decref(row);
    return error;
}

static void read_ports(void *call)
{
    gather(call, from_port);
}

void stats_devices(struct call *call)
{
    admin_in_task(call, read_ports);
}

static int into_sysfs(UNUSED struct call *call, struct device *device, UNUSED json_t *list,
                      struct refusal *why)
{
    json_t *counters = NULL;
    int error = device_hold(device, why); /* which keeps its folder */

    if (error)
        return error;
    error = device_statistics(device, &counters, why);
    if (!error)
        sysfs_write_counters(device->name, json_object_get(counters, "port"));
    device_drop(device);
    json_decref(counters);
    return error;
}

static void refresh_sysfs(void *call)
{
    sysfs_link_kernel_devices();
    gather(call, into_sysfs);
}

void stats_refresh_sysfs(struct call *call)
{
    admin_in_task(call, refresh_sysfs);
}

static int from_qps(struct call *call, struct device *device, json_t *list, struct refusal *why)
{
    json_t *name = json_string(device->name), *rows = NULL, *row;
    int error = qp_statistics(device, param_u32_or(call_params(call), "qp", 0), &rows, why);

    for (size_t i = 0; !error && (row = json_array_get(rows, i)); i++) {
        const json_t *uid = json_object_get(row, "uid");

        /* With the next PSN, anyone could forge a packet for the queue pair. */
        if (!admin_may_inspect(call_client(call), uid ? json_integer_value(uid) : 0)) {
            json_object_del(row, "sq_psn");
            json_object_del(row, "rq_psn");
        }
        if (json_object_set(row, "device", name) || json_array_append(list, row))
            error = -ENOMEM;
    }
    json_decref(rows);
    json_decref(name);
    return error;
}

static void read_qps(void *call)
{
    gather(call, from_qps);
}

void stats_qps(struct call *call)
{
    if (param_present(call_params(call), "qp"))
        param_range(call_params(call), "qp", 1, 0xffffff);
    admin_in_task(call, read_qps);
}
