/* Serves the JSON requests that start and stop a capture and set faults. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "command/command.h"
#include "wire/state.h"

enum {
    LONGEST_DELAY_US = 10000000
};

static const char *const kind_names[FAULT_KINDS] = {
    [FAULT_DROP] = "drop",       [FAULT_DUPLICATE] = "duplicate", [FAULT_REORDER] = "reorder",
    [FAULT_CORRUPT] = "corrupt", [FAULT_DELAY] = "delay",
};

static json_t *start_capture(struct wire *wire, int fd)
{
    int error = fd < 0 ? -EBADF : capture_start(&wire->capture, fd);

    if (error == -EBUSY)
        return control_refuse(EBUSY, "a capture is already running on this device");
    if (error == -EBADF)
        return control_refuse(EBADF, "a capture needs a pipe or a socket to write to");
    if (error)
        return control_refuse(-error, "there is no memory for a capture");
    wire_update_intercept(wire);
    return json_object();
}

static json_t *stop_capture(struct wire *wire)
{
    capture_stop(&wire->capture);
    wire_update_intercept(wire);
    return json_pack("{sIsI}", "packets", (json_int_t)wire->capture.packets, "dropped",
                     (json_int_t)wire->capture.dropped);
}

static bool is_integer_up_to(const json_t *value, json_int_t most)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           json_integer_value(value) <= most;
}

/* Returns NULL, or what the value should have been. */
static const char *read_field(struct fault_settings *settings, const char *name,
                              const json_t *value)
{
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        if (strcmp(name, kind_names[kind]) != 0)
            continue;
        double chance = settings->chances[kind] = json_number_value(value);
        return json_is_number(value) && chance >= 0 && chance <= 1 ? NULL : "must be from 0 to 1";
    }
    if (strcmp(name, "delay_us") == 0) {
        settings->delay_us = json_integer_value(value);
        return is_integer_up_to(value, LONGEST_DELAY_US) ? NULL : "must be from 0 to 10000000";
    }
    if (strcmp(name, "seed") == 0) {
        settings->seed = json_integer_value(value);
        return is_integer_up_to(value, INT64_MAX) ? NULL : "must be a whole number, 0 or more";
    }
    if (strcmp(name, "link_down") == 0)
        settings->link_down = json_is_true(value);
    else if (strcmp(name, "clear") != 0)
        return "is not a fault";
    return json_is_boolean(value) ? NULL : "must be true or false";
}

static json_t *show_faults(const struct fault_settings *settings)
{
    json_t *reply = json_object();

    for (int kind = 0; kind < FAULT_KINDS; kind++)
        json_object_set_new(reply, kind_names[kind], json_real(settings->chances[kind]));
    json_object_set_new(reply, "delay_us", json_integer((json_int_t)settings->delay_us));
    json_object_set_new(reply, "seed", json_integer((json_int_t)settings->seed));
    json_object_set_new(reply, "link_down", json_boolean(settings->link_down));
    return reply;
}

static json_t *set_faults(struct wire *wire, const json_t *request)
{
    bool clear = json_is_true(json_object_get(request, "clear"));
    struct fault_settings settings = clear ? fault_defaults : wire->fault.settings;
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)request, name, value) {
        const char *problem =
            strcmp(name, "command") != 0 ? read_field(&settings, name, value) : NULL;

        if (problem)
            return control_refuse(EINVAL, "\"%s\" %s", name, problem);
    }
    if (json_object_size(request) > 1) {
        fault_set(wire, &settings);
        wire_update_intercept(wire);
    }
    return show_faults(&settings);
}

bool wire_is_down(const struct wire *wire)
{
    return wire->fault.settings.link_down;
}

json_t *wire_control(struct wire *wire, const json_t *request, int fd)
{
    const char *command = json_string_value(json_object_get(request, "command"));

    if (command && strcmp(command, "capture") == 0)
        return start_capture(wire, fd);
    if (fd >= 0)
        close(fd);
    if (command && strcmp(command, "capture-stop") == 0)
        return stop_capture(wire);
    if (command && strcmp(command, "fault") == 0)
        return set_faults(wire, request);
    return control_refuse(EOPNOTSUPP, "the adapter has no such control command");
}
