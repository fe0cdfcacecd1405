/* Methods that only a software adapter serves: capture and fault. */
#include <unistd.h>

#include "admin/handlers.h"

static void on_reply(void *call, int error, json_t *reply)
{
    const char *message = "the adapter refused";
    int number = 0;

    if (error) {
        call_fail(call, error, "%s", bus_reason());
    } else if (json_object_get(reply, "error")) {
        json_unpack(reply, "{s{s?i s?s}}", "error", "errno", &number, "message", &message);
        call_fail(call, number > 0 ? -number : -EIO, "%s", message);
    } else {
        call_reply(call, json_incref(reply));
    }
}

/* Passes the request, which it drops, to the call's device, and the reply back. */
static void forward(struct call *call, json_t *request, int fd)
{
    struct device *device = admin_device(call);
    int error;

    if (!device) {
        /* It has been refused. */
    } else if (!request) {
        call_reply(call, NULL);
    } else if (device->state != DEVICE_RUNNING) {
        call_fail(call, -ENODEV, "%s is %s", device->name, device_state_name(device->state));
    } else if (!bus_info(device->gdma.bus)->has_control) {
        call_fail(call, -EOPNOTSUPP,
                  "%s is a PCI function, and only a software adapter can do this", device->name);
    } else if ((error = bus_control(device->gdma.bus, request, fd, on_reply, call))) {
        on_reply(call, error, NULL);
    }
    json_decref(request);
}

void capture_start(struct call *call)
{
    int fd = call_take_fd(call, 0);

    if (fd < 0) {
        call_fail(call, -EBADF, "pass the pipe or socket that the packets should be written to");
        return;
    }
    forward(call, json_pack("{ss}", "command", "capture"), fd);
    close(fd);
}

void capture_stop(struct call *call)
{
    forward(call, json_pack("{ss}", "command", "capture-stop"), -1);
}

/* The adapter knows the faults, and checks them. */
static void forward_params(struct call *call, const char *command)
{
    json_t *request = json_copy(call_params(call).object);

    json_object_del(request, "device");
    json_object_set_new(request, "command", json_string(command));
    forward(call, request, -1);
}

void fault_set(struct call *call)
{
    forward_params(call, "fault");
}

void fault_set_pf(struct call *call)
{
    forward_params(call, "fault-pf");
}

void fault_raise(struct call *call)
{
    const char *event = param_string(call_params(call), "event");

    forward(call, json_pack("{ss ss}", "command", "fault-pf", "event", event), -1);
}
