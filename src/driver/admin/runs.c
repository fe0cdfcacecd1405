/* What `rnicctl run` needs: to keep the daemon, and to learn why its own programs failed. */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "admin/admin.h"
#include "admin/handlers.h"
#include "base/confinement.h"
#include "base/log.h"
#include "explain/journal.h"
#include "rdma/faults.h"
#include "service/service.h"

enum {
    ANCESTORS_MAX = 32,
    PROCESSES_MAX = 4096, /* remembered for each run */
};

struct run {
    pid_t pid;
    json_int_t since;     /* microseconds since 1970 */
    struct map processes; /* pid -> this run, for its descendants that used a device */
};

static struct map runs; /* pid -> struct run */
static bool refusing;

static void run_gone(UNUSED struct client *client, void *state)
{
    struct run *run = state;

    if (map_get(&runs, run->pid) == run)
        map_remove(&runs, run->pid);
    if (!runs.count)
        map_clear(&runs);
    map_clear(&run->processes);
    free(run);
}

static const struct client_attachment hold = {.gone = run_gone};

void admin_refuse_runs(void)
{
    refusing = true;
}

bool admin_refuses_runs(void)
{
    return refusing;
}

/* What the daemon could not shed of its first run's confinement must not fall on a freer run. */
static bool refuse_hold(struct call *call)
{
    bool may_replace = param_flag(call_params(call), "may_replace") && service_is_private();
    pid_t pid = client_identity(call_client(call))->pid;

    if (call_refuse_bad_params(call))
        return true;
    if (may_replace && !refusing && !service_holders() && confinement_exceeds(pid)) {
        log_info("giving way to a run with higher limits or priority");
        refusing = true;
    }
    const char *danger = may_replace ? confinement_danger_to(pid) : NULL;

    if (refusing)
        call_fail(call, -ESHUTDOWN, "the daemon is stopping");
    else if (danger)
        call_fail(call, -EBUSY, "the daemon in use has an earlier run's %s", danger);
    return refusing || danger;
}

void runs_hold(struct call *call)
{
    if (refuse_hold(call))
        return;
    struct client *client = call_client(call);
    struct run *run = calloc(1, sizeof(*run));
    int error = run ? client_attach(client, &hold, run) : -ENOMEM;

    if (error) {
        free(run);
    } else {
        run->pid = client_identity(client)->pid;
        run->since = json_time_now();
        map_add(&runs, run->pid, run); /* without it the run only misses its explanations */
    }
    if (error && error != -EEXIST)
        call_fail(call, error, "cannot hold the daemon: %s", strerror(-error));
    else
        call_reply(call, json_pack("{sb sI}", "private", service_is_private(), "others",
                                   (json_int_t)service_holders() - 1));
}

/* Returns 0 if it cannot be read. */
static pid_t parent_of(pid_t pid)
{
    char text[128];

    snprintf(text, sizeof(text), "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");

    if (!file)
        return 0;
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(text, ')'); /* then " S PARENT" */

    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

void admin_note_holder(struct client *client)
{
    pid_t pid = client_identity(client)->pid, ancestor = pid;

    for (int i = 0; runs.count && i < ANCESTORS_MAX && (ancestor = parent_of(ancestor)); i++) {
        struct run *run = map_get(&runs, ancestor);

        if (run && run->processes.count < PROCESSES_MAX)
            map_add(&run->processes, pid, run);
    }
}

static json_int_t number(const json_t *record, const char *name)
{
    return json_integer_value(json_object_get(record, name));
}

static void list_explanations(void *call)
{
    faults_collect_all();
    struct params params = call_params(call);
    const struct run *run = NULL;
    uint32_t qp = param_u32_or(params, "qp", 0);
    uint32_t pid = param_u32_or(params, "pid", 0);
    uint32_t last = param_u32_or(params, "last", UINT32_MAX);

    if (param_flag(params, "descendants") && !(run = client_attached(call_client(call), &hold)))
        param_reject(params, "descendants", "needs daemon.hold first");
    if (call_refuse_bad_params(call))
        return;
    json_t *all = explain_read(), *chosen = all ? json_array() : NULL, *list, *record;
    size_t i;

    json_array_foreach (all, i, record) {
        if ((param_present(params, "qp") && number(record, "qp") != qp) ||
            (param_present(params, "pid") && number(record, "pid") != pid) ||
            !admin_may_inspect(call_client(call), number(record, "uid")))
            continue;
        if (!run || (number(record, "time") >= run->since &&
                     map_get(&run->processes, number(record, "pid"))))
            chosen = json_appended(chosen, json_incref(record));
    }
    list = chosen ? json_array() : NULL;
    for (i = json_array_size(chosen) - MIN(last, json_array_size(chosen));
         i < json_array_size(chosen); i++)
        list = json_appended(list, json_incref(json_array_get(chosen, i)));
    json_decref(chosen);
    json_decref(all);
    call_reply(call, list);
    malloc_trim(0); /* a full journal takes several megabytes to parse */
}

void runs_explain(struct call *call)
{
    admin_in_task(call, list_explanations);
}
