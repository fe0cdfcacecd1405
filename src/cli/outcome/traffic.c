/* Works a run's traffic out from the ports' counters. */
#include "outcome/traffic.h"

#include "invocation/command.h"
#include "invocation/rpc.h"
#include "output/output.h"

enum {
    CM_MESSAGE_BYTES = 256,
    READINGS_MAX = 5,
};

static const struct {
    const char *name, *counter;
    const char *of_cm; /* the counter of the connection manager's share, or NULL */
    int each;
} amounts[] = {
    {"sent", "port.tx_bytes", "cm.cm_sent", CM_MESSAGE_BYTES},
    {"received", "port.rx_bytes", "cm.cm_received", CM_MESSAGE_BYTES},
    {"requests", "port.sent_messages", "cm.cm_sent", 1},
    {"sends", "port.rx_send_requests", "cm.cm_received", 1},
    {"writes", "port.rx_write_requests", NULL, 0},
    {"reads", "port.rx_read_requests", NULL, 0},
    {"atomics", "port.rx_atomic_requests", NULL, 0},
};

static json_int_t number(const json_t *object, const char *field)
{
    return field ? json_integer_value(output_field(object, field)) : 0;
}

static json_t *device_traffic(const json_t *counters, const json_t *earlier)
{
    json_t *traffic = json_object();

    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
        json_int_t total = number(counters, amounts[i].counter) -
                           amounts[i].each * number(counters, amounts[i].of_cm);
        json_int_t before = number(earlier, amounts[i].name);

        /* A device that has been reset counts from nothing again. */
        json_object_set_new(traffic, amounts[i].name,
                            json_integer(MAX(total < before ? total : total - before, 0)));
    }
    return traffic;
}

static int read_once(const json_t *earlier, json_t **traffic)
{
    json_t *devices = NULL, *device;
    int status = rpc_call("stats.devices", NULL, &devices);
    size_t i;

    *traffic = json_object();
    json_array_foreach (devices, i, device)
        json_object_set_new(
            *traffic, field_text(device, "device"),
            device_traffic(device, json_object_get(earlier, field_text(device, "device"))));
    json_decref(devices);
    return status;
}

/* A connection manager's message that is on its way has been counted by one side only. */
int traffic_read(const json_t *earlier, json_t **traffic)
{
    int status = read_once(earlier, traffic);

    for (int i = 1, steady = false; !status && !steady && i < READINGS_MAX; i++) {
        json_t *last = *traffic;

        status = read_once(earlier, traffic);
        steady = json_equal(last, *traffic);
        json_decref(last);
    }
    return status;
}

static bool device_carried(const json_t *device)
{
    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
        if (number(device, amounts[i].name))
            return true;
    return false;
}

bool traffic_flowed(const json_t *traffic)
{
    const json_t *device;
    const char *name;

    json_object_foreach ((json_t *)traffic, name, device)
        if (device_carried(device))
            return true;
    return false;
}

void traffic_print(const json_t *traffic)
{
    const json_t *device;
    const char *name;

    json_object_foreach ((json_t *)traffic, name, device) {
        if (!device_carried(device))
            remark("%s carried nothing", name);
        else
            remark("%s sent %lld bytes and received %lld; it served %lld sends, %lld writes, %lld "
                   "reads and %lld atomics",
                   name, number(device, "sent"), number(device, "received"),
                   number(device, "sends"), number(device, "writes"), number(device, "reads"),
                   number(device, "atomics"));
    }
}
