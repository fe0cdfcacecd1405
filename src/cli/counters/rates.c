/* Samples the counters, and turns each two samples into rates. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "counters/counters.h"
#include "invocation/rpc.h"
#include "invocation/watch.h"

struct sample {
    uint64_t time_ns;
    json_t *devices, *qps; /* objects: each row under its key_of() */
};

struct key {
    char text[128];
};

bool counter_is_gauge(const char *name)
{
    return !strcmp(name, "current_rate");
}

static json_int_t integer(const json_t *row, const char *name)
{
    return json_integer_value(json_object_get(row, name));
}

/* A queue pair's number may be reused, so its owner is part of its key. */
static struct key key_of(const json_t *row, json_int_t qp)
{
    struct key key;

    snprintf(key.text, sizeof(key.text), "%.64s/%lld/%lld", field_text(row, "device"),
             integer(row, "pid"), qp);
    return key;
}

static int fetch(const char *method, json_t *params, json_t *keyed)
{
    json_t *rows = NULL, *row;
    int error = rpc_try(method, params, &rows);
    size_t i;

    json_array_foreach (rows, i, row)
        json_object_set(keyed, key_of(row, integer(row, "qp")).text, row);
    json_decref(rows);
    return error;
}

static int take_sample(json_t *params, struct sample *sample)
{
    *sample = (struct sample){clock_now_ns(), json_object(), json_object()};
    int error = fetch("stats.devices", params, sample->devices);

    if (error)
        return rpc_report(error);
    error = fetch("stats.qps", params, sample->qps);
    /* Hardware counts only for the port, and so does a device that is restarting. */
    if ((error == -EOPNOTSUPP || error == -ENODEV) && !json_object_get(params, "qp"))
        error = 0;
    return rpc_report(error);
}

static void drop_sample(struct sample *sample)
{
    json_decref(sample->devices);
    json_decref(sample->qps);
}

/* A counter that is new, or has fallen since its device was reset, began at zero. */
static json_t *rates_between(const json_t *before, json_t *after, double seconds)
{
    json_t *rates = json_object(), *value;
    const char *name;

    json_object_foreach (after, name, value) {
        json_int_t now = json_integer_value(value), then = integer(before, name);

        if (!counter_is_gauge(name))
            json_object_set_new(rates, name,
                                json_real((double)(now < then ? now : now - then) / seconds));
    }
    return rates;
}

static json_t *device_rates(const struct sample *before, const struct sample *after, double seconds)
{
    json_t *list = json_array(), *device, *group;
    const char *key, *title;

    json_object_foreach (after->devices, key, device) {
        const json_t *old = json_object_get(before->devices, key);
        json_t *row = json_copy(device);

        json_object_foreach (device, title, group)
            if (json_is_object(group))
                json_object_set_new(row, title,
                                    rates_between(json_object_get(old, title), group, seconds));
        json_array_append_new(list, row);
    }
    return list;
}

static void add_to_process(json_t *processes, json_t *qp)
{
    struct key key = key_of(qp, 0);
    json_t *process = json_object_get(processes, key.text), *rate;
    const char *name;

    if (!process) {
        process = json_pack("{sO sO sO si s{}}", "device", json_object_get(qp, "device"), "pid",
                            json_object_get(qp, "pid"), "command", json_object_get(qp, "command"),
                            "qps", 0, "rates");
        json_object_set_new(processes, key.text, process);
    }
    json_t *sums = json_object_get(process, "rates");

    json_integer_set(json_object_get(process, "qps"), integer(process, "qps") + 1);
    json_object_foreach (json_object_get(qp, "rates"), name, rate)
        json_object_set_new(
            sums, name,
            json_real(json_number_value(json_object_get(sums, name)) + json_number_value(rate)));
}

struct ranked {
    json_t *row;
    double bytes;
    size_t place;
};

static int busier_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    return a->bytes > b->bytes || (a->bytes == b->bytes && a->place < b->place) ? -1 : 1;
}

/* Returns the values of an object, which it drops, by the bytes that they move. */
static json_t *ranked_values(json_t *keyed)
{
    struct ranked *ranks = calloc(json_object_size(keyed) + 1, sizeof(*ranks));
    json_t *list = ranks ? json_array() : NULL, *row;
    const char *key;
    size_t count = 0;

    json_object_foreach (list ? keyed : NULL, key, row) {
        double bytes = json_number_value(output_field(row, "rates.sent_bytes")) +
                       json_number_value(output_field(row, "rates.rcvd_bytes"));

        ranks[count] = (struct ranked){row, bytes, count};
        count++;
    }
    if (count)
        qsort(ranks, count, sizeof(*ranks), busier_first);
    for (size_t i = 0; i < count; i++)
        json_array_append(list, ranks[i].row);
    free(ranks);
    json_decref(keyed);
    return list;
}

static json_t *make_report(const struct sample *before, const struct sample *after,
                           const json_t *pid)
{
    double seconds = (double)(after->time_ns - before->time_ns) / NS_PER_S;
    json_t *qps = json_object(), *processes = json_object(), *qp;
    const char *key;

    json_object_foreach (after->qps, key, qp) {
        if (pid && !json_equal(pid, json_object_get(qp, "pid")))
            continue;
        const json_t *old = json_object_get(json_object_get(before->qps, key), "counters");
        json_t *row = json_copy(qp);

        json_object_del(row, "counters");
        json_object_set_new(row, "rates",
                            rates_between(old, json_object_get(qp, "counters"), seconds));
        add_to_process(processes, row);
        json_object_set_new(qps, key, row);
    }
    return json_pack("{so sf so so so}", "time", output_time_now(), "interval", seconds, "devices",
                     device_rates(before, after, seconds), "processes", ranked_values(processes),
                     "qps", ranked_values(qps));
}

int counters_watch(const struct rate_watch *watch)
{
    json_t *params = watch->invocation->params;
    uint64_t step_ns = (uint64_t)(argument_number(watch->invocation, "interval", 1) * NS_PER_S);
    double left = argument_number(watch->invocation, "count", -1);
    struct sample before, after;

    watch_begin();
    int status = take_sample(params, &before);

    while (!status && left-- && !fflush(stdout) && watch->wait(before.time_ns + step_ns)) {
        status = take_sample(params, &after);
        json_t *report =
            status ? NULL : make_report(&before, &after, json_object_get(params, "pid"));

        if (report)
            (options.json ? output_json : watch->print)(report);
        json_decref(report);
        drop_sample(&before);
        before = after;
    }
    drop_sample(&before);
    return status;
}
