/* `rnicctl explain`: why requests failed, in words. */
#include <stdio.h>
#include <unistd.h>

#include "base/runtime.h"
#include "commands/commands.h"
#include "invocation/rpc.h"
#include "outcome/failures.h"
#include "run/private.h"

enum {
    SHOWN_BY_DEFAULT = 10
};

static void print_records(const json_t *records)
{
    char message[2 * sizeof(struct cell)];
    const json_t *record;
    size_t i;

    json_array_foreach (records, i, record) {
        printf("%s%s%s  %s  %s (pid %s)", i ? "\n" : "", output_colour(COLOUR_HEADING),
               output_format(json_object_get(record, "time"), FORMAT_TIME).text,
               field_text(record, "device"), field_text(record, "command"),
               field_text(record, "pid"));
        if (json_object_get(record, "status"))
            printf("  %s", field_text(record, "status"));
        printf("%s\n", output_colour(COLOUR_END));
        snprintf(message, sizeof(message), "%s%s", field_text(record, "message"),
                 failures_repeats(record));
        output_paragraph(stdout, message, 0, 2);
    }
    if (!json_array_size(records))
        remark("no such failure is on record");
}

/* Only a daemon reads the records, so a private one is started for the moment that takes. */
static int ask_private_daemon(json_t *params, json_t **records)
{
    int lock;
    int status = private_lock(&lock);

    if (status)
        return status;
    status = private_call("explain.list", params, records, false);
    close(lock);
    return status;
}

/* Drops all but the latest. With `causes`, a process that is among those keeps its first too. */
static void keep_latest(json_t *records, size_t count, bool causes)
{
    size_t start = json_array_size(records) - MIN(count, json_array_size(records)), i;
    json_t *processes = json_object(), *kept = json_array(), *record;

    for (i = start; causes && (record = json_array_get(records, i)); i++)
        json_object_set(processes, field_text(record, "pid"), json_true());
    json_array_foreach (records, i, record)
        if (i >= start || json_object_del(processes, field_text(record, "pid")) == 0)
            json_array_append(kept, record);
    json_array_clear(records);
    json_array_extend(records, kept);
    json_decref(kept);
    json_decref(processes);
}

static int explain(struct invocation *invocation)
{
    json_t *params = invocation->params, *records = NULL;
    double last = argument_number(invocation, "last", SHOWN_BY_DEFAULT);
    bool counted = json_object_del(params, "last") == 0;
    bool private = argument_flag(invocation, "private");
    int error = private ? 0 : rpc_try("explain.list", params, &records);

    private |= runtime_is_absent(error) && !runtime_chosen_socket();
    int status = private ? ask_private_daemon(params, &records) : rpc_report(error);

    if (!status && !argument_flag(invocation, "each")) {
        json_t *groups = failures_group(records, false);

        json_decref(records);
        records = groups;
    }
    if (!status && (counted || !argument_flag(invocation, "all")))
        keep_latest(records, (size_t)last, !counted);
    if (!status && options.json)
        output_json(records);
    else if (!status)
        print_records(records);
    json_decref(records);
    return status;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "Say why requests failed",
    .arguments =
        (const struct argument[]){
            {"qp", "qp", VALUE_COUNT, "N", .help = "only this queue pair's"},
            {"pid", "pid", VALUE_COUNT, "N", .help = "only this process's"},
            {"--last", "last", VALUE_COUNT, "N", .help = "the latest N, and not the latest 10"},
            {"--all", "all", VALUE_FLAG, .help = "all that are on record"},
            {"--each", "each", VALUE_FLAG, .help = "each one, and not only the first of its kind"},
            {"--private", "private", VALUE_FLAG,
             .help = "those of your private daemon, though the system's is running"},
            {0},
        },
    .run = explain,
    .description =
        "Each error completion and each refused call is put in words: the request, the "
        "key or address, and the rule that it broke. A process's repeats are counted, and its "
        "first failure, the likeliest cause, is always shown. The records outlive the program "
        "and a private daemon. Users see their own, and administrators all.",
    .example = "explain --last 1",
};
