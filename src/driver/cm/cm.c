/* Starts and stops the connection manager, and shows it to operators. */
#include "cm/cm.h"

#include "cm/describe.h"
#include "cm/methods.h"
#include "cm/ports.h"

int cm_start(struct net *net)
{
    addressing_open(net);
    stations_observe();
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
    static const struct station stopped;
    const struct station *station = station_of(device) ? station_of(device) : &stopped;
    const struct cm_counters *counters = &station->agent.counters;

    return json_pack(
        "{sI sI sI sI sI sI sI sI sI}", "cm_sent", (json_int_t)counters->sent, "cm_received",
        (json_int_t)counters->received, "cm_retries", (json_int_t)counters->retries,
        "cm_duplicates", (json_int_t)counters->duplicates, "cm_malformed",
        (json_int_t)counters->malformed, "cm_refused", (json_int_t)counters->refused, "cm_stale",
        (json_int_t)counters->stale, "cm_dropped", (json_int_t)station->outbox.dropped,
        "cm_qp_repairs", (json_int_t)station->repairs);
}
