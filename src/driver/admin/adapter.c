/* Methods that only a software adapter serves: capture and fault. */
#include <unistd.h>

#include "admin/handlers.h"
#include "run/injection.h"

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
    } else if (!device_function_is_up(device)) {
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

/* The adapter knows the faults, and checks them. Drops the request. Waits. */
static void inject(struct call *call, const char *command, json_t *request)
{
    struct run *run = runs_of_call(call);
    json_t *reply = NULL;
    struct refusal why;

    json_object_del(request, "device");
    if (!admin_device(call)) {
        /* It has been refused. */
    } else if (json_object_set_new(request, "command", json_string(command))) {
        call_reply(call, NULL);
    } else {
        /* The run must not end between the fault and the note of whose it is. */
        int error = injection_send(param_string(call_params(call), "device"), request,
                                   run ? run_ref(run)->id : 0, &reply, &why);

        run_unref(run);
        if (error)
            call_fail(call, error, "%s", why.text);
        else
            call_reply(call, reply);
    }
    json_decref(request);
}

static void set_packet_faults(void *call)
{
    inject(call, "fault", json_copy(call_params(call).object));
}

void fault_set(struct call *call)
{
    admin_in_task(call, set_packet_faults);
}

static void set_pf_fault(void *call)
{
    inject(call, "fault-pf", json_copy(call_params(call).object));
}

void fault_set_pf(struct call *call)
{
    admin_in_task(call, set_pf_fault);
}

static void raise_event(void *call)
{
    inject(call, "fault-pf", json_pack("{ss}", "event", param_string(call_params(call), "event")));
}

void fault_raise(struct call *call)
{
    admin_in_task(call, raise_event);
}
