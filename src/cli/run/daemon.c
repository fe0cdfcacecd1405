/* Chooses between the daemons, and makes a private one's devices suit the run. */
#include "run/daemon.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/runtime.h"
#include "invocation/command.h"
#include "invocation/rpc.h"
#include "offload/offload.h"
#include "run/private.h"

#define NAME_PREFIX "rnic"

static bool is_particular(const json_t *params)
{
    return json_object_get(params, "netdev") || json_object_get(params, "no_extensions") ||
           json_object_get(params, "max_page_size");
}

/* Returns the parameters of link.add for each device, by its name. */
static json_t *wanted_links(const json_t *params)
{
    const json_t *netdevs = json_object_get(params, "netdev");
    json_t *links = json_object();
    char name[32];

    for (size_t i = 0; i < MAX(json_array_size(netdevs), 1); i++) {
        snprintf(name, sizeof(name), NAME_PREFIX "%zu", i);
        json_object_set_new(links, name,
                            json_pack("{ss ss sO* sO* sO*}", "device", name, "type", "soft",
                                      "netdev", json_array_get(netdevs, i), "no_extensions",
                                      json_object_get(params, "no_extensions"), "max_page_size",
                                      json_object_get(params, "max_page_size")));
    }
    return links;
}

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

static bool is_named_by_a_run(const char *name)
{
    const char *number = name + strlen(NAME_PREFIX);

    return !strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) && *number &&
           !number[strspn(number, "0123456789")];
}

/* Keeps a device that will do, taking it off `links`, or else deletes it. */
static int review_device(json_t *device, json_t *links, bool busy)
{
    const char *name = json_string_value(json_object_get(device, "device"));
    const json_t *wanted = name ? json_object_get(links, name) : NULL;
    const char *unmet = wanted ? unmet_option(device, wanted, !busy) : NULL;

    if (unmet && busy)
        return fail(EXIT_FAILED,
                    "your other programs are using %s, which differs in %s; let them finish, or "
                    "add --job for a daemon of its own",
                    name, unmet);
    if (unmet || (name && !wanted && !busy && is_named_by_a_run(name)))
        return rpc_call("link.delete", device, NULL);
    if (wanted)
        json_object_del(links, name);
    return EXIT_DONE;
}

/* A daemon that nobody else uses gets exactly the devices asked for. A busy one keeps its own. */
static int provide_devices(const json_t *params, bool busy)
{
    json_t *devices = NULL, *item;
    int status = busy && !is_particular(params) ? EXIT_DONE : rpc_call("dev.list", NULL, &devices);
    const char *name;

    if (!devices)
        return status;
    json_t *links = wanted_links(params);

    for (size_t i = 0; !status && (item = json_array_get(devices, i)); i++)
        status = review_device(item, links, busy);
    json_object_foreach (links, name, item)
        if (!status && !(status = rpc_call("link.add", item, NULL)))
            offload_warn(json_string_value(json_object_get(item, "netdev")));
    json_decref(links);
    json_decref(devices);
    return status;
}

int daemon_hold_private(const json_t *params, bool for_job)
{
    json_t *hold = NULL;
    int lock;
    int status = private_lock(&lock);

    if (status)
        return status;
    json_t *terms = json_pack("{sb}", "may_replace", !for_job);

    status = private_call("daemon.hold", terms, &hold, for_job);
    json_decref(terms);
    if (!status)
        status = provide_devices(params, json_integer_value(json_object_get(hold, "others")) > 0);
    if (status && !for_job)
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

int daemon_hold(const json_t *params)
{
    bool plain = !is_particular(params) && !json_object_get(params, "private");

    if (plain && runtime_chosen_socket())
        return rpc_call("daemon.hold", NULL, NULL);
    if (plain && reach_system_daemon()) {
        int error = rpc_try("daemon.hold", NULL, NULL);

        if (!rpc_daemon_is_leaving(error))
            return rpc_report(error);
    }
    return daemon_hold_private(params, false);
}
