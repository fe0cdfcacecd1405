/* `rnicctl run`: finds or starts a daemon with a device, and runs a program on it. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/runtime.h"
#include "commands/commands.h"
#include "invocation/rpc.h"
#include "run/private.h"
#include "run/program.h"

#define DEVICE "rnic0"

enum {
    EXPLANATIONS_SHOWN = 5
};

/* Returns the option that the device does not meet, or NULL. */
static const char *unmet_option(const json_t *device, const json_t *wanted, bool exactly)
{
    static const char *const compared[][2] = {{"netdev", "--netdev"},
                                              {"max_page_size", "--max-page-size"}};
    bool native = json_object_get(wanted, "no_extensions") != NULL;

    for (size_t i = 0; i < ARRAY_SIZE(compared); i++) {
        const json_t *has = json_object_get(device, compared[i][0]);
        const json_t *wants = json_object_get(wanted, compared[i][0]);

        if (wants ? !json_equal(has, wants) : exactly && !json_is_null(has))
            return compared[i][1];
    }
    if ((native || exactly) && native == json_is_true(json_object_get(device, "extensions")))
        return "--no-extensions";
    return NULL;
}

/* A daemon that nobody else uses gets exactly the device asked for. A busy one is left as it is. */
static int provide_device(json_t *wanted, bool busy)
{
    bool particular = json_object_size(wanted) > 0;
    json_t *devices = NULL, *device = NULL;
    int status = busy && !particular ? EXIT_DONE : rpc_call("dev.list", NULL, &devices);

    if (!devices)
        return status;
    for (size_t i = 0; i < json_array_size(devices); i++)
        if (!strcmp(field_text(json_array_get(devices, i), "device"), DEVICE))
            device = json_array_get(devices, i);
    const char *unmet = device ? unmet_option(device, wanted, !busy) : NULL;

    json_object_update_new(wanted, json_pack("{ss ss}", "device", DEVICE, "type", "soft"));
    if (unmet && busy)
        status = fail(EXIT_FAILED,
                      "your other programs are using " DEVICE
                      ", which differs in %s; let them finish, or set RNIC_RUNTIME_DIR to another "
                      "folder for a second daemon",
                      unmet);
    else if (unmet)
        status = rpc_call("link.delete", wanted, NULL);
    if (!status && (unmet || !device))
        status = rpc_call("link.add", wanted, NULL);
    json_decref(devices);
    return status;
}

static int hold_private_daemon(json_t *wanted)
{
    json_t *hold = NULL;
    int lock;
    int status = private_lock(&lock);

    if (status)
        return status;
    json_t *params = json_pack("{sb}", "may_replace", true);

    status = private_call("daemon.hold", params, &hold);
    json_decref(params);
    if (!status)
        status = provide_device(wanted, json_integer_value(json_object_get(hold, "others")) > 0);
    if (status)
        rpc_close(); /* before the next run counts us among the others */
    json_decref(hold);
    close(lock);
    return status;
}

/* Connects to the system daemon, unless there is a private one or none. */
static bool reach_system_daemon(void)
{
    char path[PATH_MAX];
    int fd = runtime_connect_private(path);

    if (fd >= 0) {
        close(fd);
        return false;
    }
    runtime_system_socket(path);
    fd = runtime_connect_to(path);
    if (fd >= 0)
        rpc_adopt(fd, path);
    return fd >= 0;
}

static int hold_daemon(json_t *params)
{
    bool plain = json_object_size(params) == 0;

    json_object_del(params, "private");
    if (plain && runtime_chosen_socket())
        return rpc_call("daemon.hold", NULL, NULL);
    if (plain && reach_system_daemon()) {
        int error = rpc_try("daemon.hold", NULL, NULL);

        if (!rpc_daemon_is_leaving(error))
            return rpc_report(error);
    }
    return hold_private_daemon(params);
}

static void explain_failure(void)
{
    json_t *params = json_pack("{sb}", "descendants", true), *records = NULL;

    if (rpc_try("explain.list", params, &records))
        remark("%s", rpc_reason());
    size_t count = json_array_size(records);
    size_t shown = MIN(count, (size_t)EXPLANATIONS_SHOWN);

    /* Refusals may be mere probing, so what came last is the likeliest cause. */
    if (shown < count)
        remark("'rnicctl explain' has %zu earlier failures of this run", count - shown);
    for (size_t i = count - shown; i < count; i++) {
        const json_t *record = json_array_get(records, i);

        remark("%s (pid %s): %s", field_text(record, "command"), field_text(record, "pid"),
               field_text(record, "message"));
    }
    json_decref(records);
    json_decref(params);
}

static int run_program(struct invocation *invocation)
{
    int status = hold_daemon(invocation->params);

    if (!status)
        status = program_set_environment(invocation->program[0], rpc_path());
    if (status)
        return status;
    int ending = program_run(invocation->program);

    if (ending && !(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGPIPE))
        explain_failure();
    return program_mirror_status(ending);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run an unmodified verbs program",
    .arguments =
        (const struct argument[]){
            {"--netdev", "netdev", VALUE_NETDEV, "IF",
             .help = "put the device on this interface, so that it reaches other hosts"},
            {"--no-extensions", "no_extensions", VALUE_FLAG,
             .help = "offer only what MANA hardware has"},
            {"--max-page-size", "max_page_size", VALUE_SIZE, "SIZE",
             .help = "register memory in pages no larger than this"},
            {"--private", "private", VALUE_FLAG,
             .help =
                 "use a private daemon even if the system's is running, as the options above do"},
            {NULL, "program", VALUE_PROGRAM, "PROGRAM...", "the program and its arguments",
             .required = true},
            {0},
        },
    .run = run_program,
    .description =
        "With no daemon to reach, this starts a private one with a software adapter, rnic0, that "
        "is local to the host. Your other runs share it, and it goes two seconds after the last. "
        "Signals are passed on, and the exit status is the program's. If the program fails, what "
        "went wrong with its queue pairs is explained on standard error.",
    .example = "run -- ibv_devinfo",
};
