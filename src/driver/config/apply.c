/* Turns a configuration into limits and links, at start and at each reload. */
#include "config/apply.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/vfio/pci.h"
#include "service/json.h"

/* Between looks for the function of a link that could not start. */
#define LOOK_US 500000u
#define MOST_DOUBLINGS 7u /* of that, while a function is there and will not start */

struct config_change {
    struct config *next;
    device_done_fn *done;
    void *arg;
};

struct outcome {
    struct task_event event;
    struct refusal *why;
};

static struct {
    struct config_source source;
    struct net *net;
    struct config *config;
    json_t *failures; /* link name -> sentence */
    struct task_lock lock;
    sd_event_source *look;
    unsigned failed_looks;
} applied;

static void on_outcome(void *arg, int error, const char *reason)
{
    struct outcome *outcome = arg;

    if (error)
        refusal_set(outcome->why, "%s", reason);
    task_signal(&outcome->event, error);
}

static int add_link(const struct device_spec *link, struct refusal *why)
{
    struct outcome outcome = {.why = why};

    device_add(link, on_outcome, &outcome);
    int error = task_wait(&outcome.event);

    if (error) {
        refusal_set(why, "link %s cannot start: %s", link->name, why->text);
        log_error("%s", why->text);
        json_object_set_new(applied.failures, link->name, json_text(why->text));
    }
    return error;
}

static bool is_running(const struct device_spec *link)
{
    const struct device *device = device_find(link->name);

    return device && link_spec_equal(&device->spec, link);
}

/*
 * Deletes the links that are in `from` and not the same in `to`, or only those of them that are in
 * the way of `to`'s. Those added by hand stay.
 */
static void delete_links(const struct config *from, const struct config *to, bool only_in_the_way)
{
    for (size_t i = 0; from && i < from->link_count; i++) {
        const struct device_spec *link = &from->links[i];
        const struct device_spec *kept = config_find_link(to, link->name);
        struct device *device = device_find(link->name);
        struct outcome outcome = {0};
        bool doomed = !only_in_the_way;

        for (size_t j = 0; j < to->link_count; j++)
            doomed |= !is_running(&to->links[j]) && link_spec_clashes(link, &to->links[j]);
        if (!doomed || !device || !link_spec_equal(&device->spec, link) ||
            (kept && link_spec_equal(link, kept)))
            continue;
        device_delete(device, on_outcome, &outcome);
        task_wait(&outcome.event);
    }
}

/* A link that could not start before does not hold back other changes. */
static bool is_new(const struct device_spec *link)
{
    const struct device_spec *old = config_find_link(applied.config, link->name);

    return applied.config && !(old && link_spec_equal(old, link));
}

/* Starts the links that are missing, and gives up at the first new one that cannot. */
static int add_links(const struct config *config, struct refusal *why)
{
    json_object_clear(applied.failures);
    for (size_t i = 0; i < config->link_count; i++) {
        const struct device_spec *link = &config->links[i];
        int error = is_running(link) ? 0 : add_link(link, why);

        if (error && is_new(link))
            return error;
    }
    return 0;
}

/* Catches the commonest mistake before any program has lost its link for it. */
static int check_interfaces(const struct config *config, struct refusal *why)
{
    for (size_t i = 0; i < config->link_count; i++) {
        const struct device_spec *link = &config->links[i];
        struct net_link found;

        if (is_new(link) && link->netdev && net_link_by_name(applied.net, link->netdev, &found))
            return refuse(why, -ENODEV, "link %s cannot start: there is no interface '%s'",
                          link->name, link->netdev);
    }
    return 0;
}

/* Old links go as late as they can, so that a new one that fails costs the fewest programs. */
static int replace_links(const struct config *next, struct refusal *why)
{
    struct refusal ignored;

    delete_links(applied.config, next, true);
    int error = add_links(next, why);

    if (error) {
        delete_links(next, applied.config, false);
        add_links(applied.config, &ignored);
    } else {
        delete_links(applied.config, next, false);
    }
    return error;
}

static bool awaits_function(const struct device_spec *link)
{
    return link->type == BUS_VFIO && json_object_get(applied.failures, link->name);
}

static bool function_is_bound(const struct device_spec *link)
{
    struct pci_function function;
    char reason[PCI_REASON_SIZE];

    return !pci_find(link->pci_address, &function, reason) && !strcmp(function.driver, "vfio-pci");
}

static void look_later(uint64_t delay_us);

/* On Azure a function may come after the daemon has started, and its nodes' owner later still. */
static void start_late_links(UNUSED void *arg)
{
    bool failed = false;

    task_lock(&applied.lock);
    for (size_t i = 0; i < applied.config->link_count; i++) {
        const struct device_spec *link = &applied.config->links[i];
        struct refusal why;

        if (!awaits_function(link) || !(device_find(link->name) || function_is_bound(link)))
            continue;
        if (device_find(link->name) || !add_link(link, &why))
            json_object_del(applied.failures, link->name);
        else
            failed = true;
    }
    applied.failed_looks = failed ? MIN(applied.failed_looks + 1, MOST_DOUBLINGS) : 0;
    look_later((uint64_t)LOOK_US << applied.failed_looks);
    task_unlock(&applied.lock);
}

static int on_look(UNUSED sd_event_source *source, UNUSED uint64_t now, UNUSED void *arg)
{
    if (!devices_are_closed() && task_start(start_late_links, NULL))
        look_later(LOOK_US);
    return 0;
}

static void look_later(uint64_t delay_us)
{
    bool any = false;
    sd_event *loop;

    applied.look = sd_event_source_disable_unref(applied.look);
    for (size_t i = 0; applied.config && i < applied.config->link_count; i++)
        any |= awaits_function(&applied.config->links[i]);
    if (!any || sd_event_default(&loop) < 0)
        return;
    sd_event_add_time_relative(loop, &applied.look, CLOCK_MONOTONIC, delay_us, 0, on_look, NULL);
    sd_event_unref(loop);
}

static void set_limits(const struct config *config)
{
    log_set_level(config->log_level);
    service_set_limits(&config->service);
    for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++)
        usage_set_limit(kind, config->usage[kind]);
}

static void apply(void *arg)
{
    struct config_change *change = arg;
    struct refusal why = {""};

    task_lock(&applied.lock);
    int error = check_interfaces(change->next, &why);

    if (!error)
        error = replace_links(change->next, &why);
    config_free(error ? change->next : applied.config);
    if (!error) {
        applied.config = change->next;
        set_limits(applied.config);
    }
    look_later(LOOK_US);
    task_unlock(&applied.lock);
    change->done(change->arg, error, why.text);
    free(change);
}

static int apply_soon(struct config *next, device_done_fn *done, void *arg)
{
    struct config_change *change = malloc(sizeof(*change));

    if (change)
        *change = (struct config_change){next, done, arg};
    int error = change ? task_start(apply, change) : -ENOMEM;

    if (error) {
        config_free(next);
        free(change);
    }
    return error;
}

struct config *config_read(const struct config_source *source, FILE *mistakes)
{
    bool absent =
        !source->path || (source->optional && access(source->path, F_OK) && errno == ENOENT);
    struct config *config = config_load(absent ? NULL : source->path, mistakes);

    if (config && source->without_links)
        config_clear_links(config);
    if (config && source->log_level >= 0)
        config->log_level = source->log_level;
    return config;
}

int config_start(const struct config_source *source, struct config *config, struct net *net,
                 device_done_fn *done, void *arg)
{
    applied.source = *source;
    applied.net = net;
    applied.failures = json_object();
    set_limits(config);
    return apply_soon(config, done, arg);
}

void config_reload(device_done_fn *done, void *arg)
{
    char *text = NULL;
    size_t length = 0;
    FILE *mistakes = open_memstream(&text, &length);
    struct config *next = mistakes ? config_read(&applied.source, mistakes) : NULL;

    if (mistakes)
        fclose(mistakes);
    if (text && length) {
        text[length - 1] = '\0';
        for (char *end = strchr(text, '\n'); end; end = strchr(end, '\n'))
            *end = ' ';
        done(arg, -EINVAL, text);
    } else if (!next || apply_soon(next, done, arg)) {
        done(arg, -ENOMEM, "the daemon has no memory to reload");
    }
    free(text);
}

json_t *config_problems(void)
{
    json_t *problems = json_array(), *sentence;
    const char *name;

    json_object_foreach (applied.failures, name, sentence)
        if (!device_find(name))
            json_array_append(problems, sentence);
    return problems;
}

void config_stop(void)
{
    sd_event_source_disable_unref(applied.look);
    config_free(applied.config);
    json_decref(applied.failures);
    memset(&applied, 0, sizeof(applied));
}
