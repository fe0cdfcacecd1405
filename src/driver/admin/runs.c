/* What `rnicctl run` and `rnicctl job` need: to keep the daemon, and to know their programs. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "admin/admin.h"
#include "admin/handlers.h"
#include "base/confinement.h"
#include "base/log.h"
#include "run/injection.h"
#include "service/service.h"

enum {
    IDLE_S = 2, /* a private daemon waits this long for the next run */
    IDLE_S_MAX = 366 * 24 * 3600,
};

static bool refusing;
static uint32_t idle_s = IDLE_S;
static struct run *kept; /* a job's, which no process holds */

static void on_holder_gone(UNUSED struct client *client, void *run)
{
    run_unref(run);
}

static const struct client_attachment hold = {.gone = on_holder_gone};

struct run *runs_of_call(struct call *call)
{
    struct run *held = client_attached(call_client(call), &hold);

    return held ? held : run_find(client_identity(call_client(call))->run);
}

void admin_refuse_runs(void)
{
    refusing = true;
}

bool admin_refuses_runs(void)
{
    return refusing;
}

uint32_t admin_idle_seconds(void)
{
    return idle_s;
}

void admin_note_holder(struct client *client)
{
    if (!client_attached(client, &hold))
        runs_note_user(client_identity(client)->run);
}

void runs_forget(void)
{
    run_unref(kept);
    kept = NULL;
}

/* What the daemon could not shed of its first run's confinement must not fall on a freer run. */
static bool refuse_hold(struct call *call)
{
    bool may_replace = param_flag(call_params(call), "may_replace") && service_is_private();
    pid_t pid = client_identity(call_client(call))->pid;

    if (call_refuse_bad_params(call))
        return true;
    may_replace &= client_is_admin(call_client(call)) && !kept;
    if (may_replace && !refusing && !service_holders() && confinement_exceeds(pid)) {
        log_info("giving way to a run with higher limits or priority");
        refusing = true;
    }
    const char *danger = may_replace ? confinement_danger_to(pid) : NULL;

    if (admin_refuse_if_stopping(call))
        return true;
    if (danger)
        call_fail(call, -EBUSY, "the daemon in use has an earlier run's %s", danger);
    return danger;
}

static bool is_any_device_open(void)
{
    for (struct device *device = device_next(NULL); device; device = device_next(device))
        if (!list_is_empty(&device->contexts))
            return true;
    return false;
}

static struct run *start_holding(struct client *client, bool same_run)
{
    struct run *joined = run_find(client_identity(client)->run);
    struct run *run = same_run ? run_ref(joined) : run_new(joined);

    if (run && run != joined)
        run->shared = is_any_device_open();
    if (!run || client_attach(client, &hold, run) == 0)
        return run;
    run_unref(run);
    return NULL;
}

void runs_hold(struct call *call)
{
    bool same_run = param_flag(call_params(call), "same_run");

    if (refuse_hold(call))
        return;
    struct run *run = client_attached(call_client(call), &hold);

    if (same_run && !runs_of_call(call))
        call_fail(call, -ESRCH, "the run has ended, or was another daemon's");
    else if (!run && !(run = start_holding(call_client(call), same_run)))
        call_fail(call, -ENOMEM, "the daemon has no memory for a run");
    else
        call_reply(call, json_pack("{sb sI ss ss*}", "private", service_is_private(), "others",
                                   (json_int_t)service_holders() - 1 + (kept && kept != run), "key",
                                   run->key, "guest_socket", service_guest_socket()));
}

static bool refuse_unless_private(struct call *call)
{
    if (!service_is_private())
        call_fail(call, -EOPNOTSUPP, "%s is only for a private daemon", call_method(call));
    return !service_is_private();
}

static struct run *need_run(struct call *call)
{
    struct run *run = runs_of_call(call);

    if (call_refuse_bad_params(call))
        return NULL;
    if (!run)
        call_fail(call, -ESRCH, "%s needs daemon.hold or run.join first", call_method(call));
    return run;
}

void runs_keep(struct call *call)
{
    uint32_t seconds = param_range(call_params(call), "idle_s", 1, IDLE_S_MAX);
    struct run *run = refuse_unless_private(call) ? NULL : need_run(call);

    if (!run)
        return;
    run_ref(run);
    runs_forget();
    kept = run;
    idle_s = seconds;
    call_done(call);
}

/* The descriptor is never closed, so its other end tells when the process has ended. */
void runs_stop_daemon(struct call *call)
{
    if (refuse_unless_private(call))
        return;
    call_take_fd(call, 0);
    refusing = true;
    call_done(call);
}

void runs_join(struct call *call)
{
    struct run *run = run_find_key(param_string(call_params(call), "key"));

    if (call_refuse_bad_params(call))
        return;
    if (!run) {
        call_fail(call, -EPERM, "that is not the key of a run on this daemon");
        return;
    }
    client_join(call_client(call), run->id);
    call_done(call);
}

void runs_unreached(struct call *call)
{
    char program[256] = "";
    struct refusal reason;

    param_bytes_up_to(call_params(call), "program", program, sizeof(program) - 1);
    refusal_set(&reason, "%s", param_string(call_params(call), "reason"));
    struct run *run = need_run(call);

    if (!run)
        return;
    run_note_unreached(run, program, reason.text);
    call_done(call);
}

static void end_run(void *call)
{
    struct run *run = need_run(call);

    if (!run)
        return;
    json_t *unreached = json_array(), *reason;
    const char *program;

    json_object_foreach (run->unreached, program, reason)
        unreached =
            json_appended(unreached, json_pack("{ss sO}", "program", program, "reason", reason));
    json_t *result =
        json_pack("{sb sb so}", "used", run->used, "shared", run->shared, "unreached", unreached);

    injection_withdraw(run->id);
    call_reply(call, result);
}

void runs_end(struct call *call)
{
    admin_in_task(call, end_run);
}
