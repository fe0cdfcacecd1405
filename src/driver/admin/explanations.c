/* Methods that read the explanations of failures, and add to them. */
#include <malloc.h>
#include <string.h>

#include "admin/handlers.h"
#include "explain/journal.h"
#include "rdma/faults.h"
#include "rdma/usage.h"

enum {
    ERRNO_MAX = 4095
};

static json_int_t number(const json_t *record, const char *name)
{
    return json_integer_value(json_object_get(record, name));
}

static bool is_chosen(struct call *call, const struct run *run, const json_t *record)
{
    struct params params = call_params(call);

    return param_u32_or(params, "qp", number(record, "qp")) == number(record, "qp") &&
           param_u32_or(params, "pid", number(record, "pid")) == number(record, "pid") &&
           admin_may_inspect(call_client(call), number(record, "uid")) &&
           (!run || run_includes(run, number(record, "run")));
}

/* A program may have ended before its adapter has read what it said, and so before any event. */
static void collect_faults(void)
{
    for (struct device *device = device_next(NULL); device; device = device_next(device))
        if (device->state == DEVICE_RUNNING && device->capabilities.extended)
            faults_collect_soon(device);
    faults_collect_all();
}

static void list_explanations(void *call)
{
    collect_faults();
    struct params params = call_params(call);
    const struct run *run = NULL;
    uint32_t last = param_u32_or(params, "last", UINT32_MAX);

    param_u32_or(params, "qp", 0);
    param_u32_or(params, "pid", 0);
    if (param_flag(params, "descendants") && !(run = runs_of_call(call)))
        param_reject(params, "descendants", "needs daemon.hold or run.join first");
    if (call_refuse_bad_params(call))
        return;
    json_t *all = explain_read(), *chosen = all ? json_array() : NULL, *list, *record;
    size_t i;

    json_array_foreach (all, i, record)
        if (is_chosen(call, run, record))
            chosen = json_appended(chosen, json_incref(record));
    list = chosen ? json_array() : NULL;
    for (i = json_array_size(chosen) - MIN(last, json_array_size(chosen));
         i < json_array_size(chosen); i++)
        list = json_appended(list, json_incref(json_array_get(chosen, i)));
    json_decref(chosen);
    json_decref(all);
    call_reply(call, list);
    malloc_trim(0); /* a full journal takes several megabytes to parse */
}

void explain_list(struct call *call)
{
    admin_in_task(call, list_explanations);
}

void explain_report(struct call *call)
{
    const struct client_identity *owner = client_identity(call_client(call));
    struct params params = call_params(call);
    const char *name = strerrorname_np((int)param_range(params, "errno", 1, ERRNO_MAX));
    struct refusal device, message;

    refusal_set(&device, "%.*s", DEVICE_NAME_SIZE, param_string_or(params, "device", ""));
    refusal_set(&message, "%s was refused (%s): %s", call_verb(call), name ? name : "no errno",
                param_string(params, "reason"));
    if (call_refuse_bad_params(call))
        return;
    struct usage *usage = usage_get(owner->uid);

    if (usage && usage_admit_explanation(usage))
        explain_record(
            &(struct explanation){"refusal", device.text, owner, .message = message.text});
    if (usage)
        usage_put(usage);
    call_done(call);
}
