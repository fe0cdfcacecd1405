/* Starts and stops the connection manager, and shows it to operators. */
#include "cm/cm.h"

#include "cm/describe.h"
#include "cm/methods.h"
#include "cm/ports.h"

int cm_start(struct net *net)
{
    addressing_open(net);
    cm_devices_observe();
    return cm_methods_add();
}

void cm_stop(void)
{
    ports_clear();
}

static int list_channel(json_t *rows, struct event_channel *channel)
{
    list_for_each (id, &channel->ids, struct id, on_channel)
        if (json_array_append_new(rows, describe_id(id)))
            return -1;
    return 0;
}

json_t *cm_list_ids(void)
{
    json_t *rows = json_array();

    list_for_each (session, sessions(), struct session, link) {
        list_for_each (channel, &session->open_channels, struct event_channel, link) {
            if (list_channel(rows, channel)) {
                json_decref(rows);
                return NULL;
            }
        }
    }
    return rows;
}

json_t *cm_list_counters(const struct device *device)
{
    static const struct cm_device stopped;
    const struct cm_device *cm_device = cm_device_of(device) ? cm_device_of(device) : &stopped;
    const struct cm_counters *counters = &cm_device->agent.counters;
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {
        {"cm_opened", counters->opened},       {"cm_closed", counters->closed},
        {"cm_sent", counters->sent},           {"cm_received", counters->received},
        {"cm_retries", counters->retries},     {"cm_duplicates", counters->duplicates},
        {"cm_malformed", counters->malformed}, {"cm_refused", counters->refused},
        {"cm_stale", counters->stale},         {"cm_dropped", cm_device->outbox.dropped},
        {"cm_qp_repairs", cm_device->repairs},
    };
    json_t *object = json_object();

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (json_object_set_new(object, rows[i].name, json_integer((json_int_t)rows[i].value))) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}
