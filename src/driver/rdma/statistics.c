/* Asks the adapter about queue pairs, many to a command, and names what it says. */
#include "rdma/statistics.h"

#include "device/statistics.h"
#include "extension/commands.h"
#include "gdma/command.h"
#include "rdma/checks.h"
#include "rdma/objects.h"
#include "service/json.h"

#include <stdlib.h>

#define COUNTER_NAME(constant, name, meaning) name,
static const char *const counter_names[] = {EXT_QP_COUNTER_LIST(COUNTER_NAME)};

static int add_report(struct device *device, const struct ext_qp_report *report, json_t *list,
                      struct refusal *why)
{
    const struct qp *qp = map_get(&device->qps, report->qpn);

    if (!qp)
        return 0; /* destroyed meanwhile */
    const struct client_identity *owner = &qp->object.context->owner;
    json_t *row =
        json_pack("{sI si sI so ss sI sI s{}}", "qp", (json_int_t)qp->number, "pid", owner->pid,
                  "uid", (json_int_t)owner->uid, "command", json_text(owner->command), "state",
                  qp_state_name(report->state), "sq_psn", (json_int_t)report->send_psn, "rq_psn",
                  (json_int_t)report->receive_psn, "counters");

    if (json_array_append_new(list, row))
        return refuse_no_memory(why);
    return counters_add(json_object_get(row, "counters"), counter_names, report->counters,
                        EXT_QP_COUNTERS, why);
}

static int add_reports(struct device *device, const uint32_t *numbers, size_t count, json_t *list,
                       struct refusal *why)
{
    int error = 0;

    for (size_t done = 0; !error && done < count; done += EXT_QUERY_QPS_MAX) {
        struct ext_query_qps_request request = {.count =
                                                    (uint32_t)MIN(count - done, EXT_QUERY_QPS_MAX)};
        struct ext_query_qps_response response;

        for (uint32_t i = 0; i < request.count; i++)
            request.qpn[i] = numbers[done + i];
        error = GDMA_CALL(&device->gdma, EXT_QUERY_QPS, &request, &response, why);
        for (uint32_t i = 0; !error && i < request.count; i++)
            error = add_report(device, &response.qps[i], list, why);
    }
    return error;
}

/* The numbers are copied first, since the lists change while a command is in flight. */
static int add_all_reports(struct device *device, json_t *list, struct refusal *why)
{
    uint32_t *numbers = calloc(device->qps.count + 1, sizeof(*numbers));
    size_t count = 0;

    if (!numbers)
        return refuse_no_memory(why);
    list_for_each (context, &device->contexts, struct context, link)
        list_for_each (qp, &context->objects[OBJECT_QP], struct qp, object.link)
            numbers[count++] = qp->number;
    int error = add_reports(device, numbers, count, list, why);

    free(numbers);
    return error;
}

int qp_statistics(struct device *device, uint32_t number, json_t **out, struct refusal *why)
{
    if (number && !map_get(&device->qps, number))
        return refuse(why, -ENOENT, "%s has no queue pair %u", device->name, number);
    int error = check_extended(device, "counters for each queue pair", why);

    if (!error)
        error = device_hold(device, why);
    if (error)
        return error;
    json_t *list = json_array();

    if (!list)
        error = refuse_no_memory(why);
    else if (number)
        error = add_reports(device, &number, 1, list, why);
    else
        error = add_all_reports(device, list, why);
    device_drop(device);
    if (error)
        json_decref(list);
    else
        *out = list;
    return error;
}
