/* Starts the daemon's parts, runs the event loop, and stops them in the opposite order. */
#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admin/admin.h"
#include "base/clock.h"
#include "base/linger.h"
#include "base/runtime.h"
#include "base/tree.h"
#include "cm/cm.h"
#include "daemon/guests.h"
#include "daemon/supervisor.h"
#include "explain/journal.h"
#include "service/method.h"
#include "sysfs/sysfs.h"
#include "verbs/verbs.h"

enum {
    FIRST_RUN_US = 2000000, /* a private daemon waits this long for the run that started it */
    STATUS_US = 5000000,    /* between status texts */
    STOP_DEADLINE_S = 30,
};

static struct {
    sd_event *loop;
    sd_event_source *idle;
    struct net *net;
    char dir[PATH_MAX], socket[PATH_MAX];
    bool owns_socket; /* the file is ours to remove */
    bool stopping, devices_closed;
} self;

static int stop(UNUSED sd_event_source *source, UNUSED uint64_t now, UNUSED void *arg)
{
    self.stopping = true;
    return 0;
}

static void watch_idleness(void)
{
    if (service_holders()) {
        sd_event_source_set_enabled(self.idle, SD_EVENT_OFF);
    } else if (sd_event_source_get_enabled(self.idle, NULL) <= 0) {
        sd_event_source_set_time_relative(self.idle, admin_idle_seconds() * 1000000ULL);
        sd_event_source_set_enabled(self.idle, SD_EVENT_ONESHOT);
    }
}

static void on_reloaded(UNUSED void *arg, int error, const char *reason)
{
    if (error)
        log_error("the configuration stays as it was: %s", reason);
    else
        log_info("reloaded the configuration");
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *info,
                     UNUSED void *arg)
{
    if (info->ssi_signo != SIGHUP)
        self.stopping = true;
    else if (!self.stopping)
        config_reload(on_reloaded, NULL);
    return 0;
}

static int on_status_due(sd_event_source *source, UNUSED uint64_t now, UNUSED void *arg)
{
    supervisor_notify("");
    sd_event_source_set_time_relative(source, STATUS_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void on_configured(UNUSED void *arg, UNUSED int error, UNUSED const char *reason)
{
    if (self.stopping)
        return;
    service_accept(true);
    log_info("version %s is listening on %s", RNIC_VERSION, self.socket);
    supervisor_notify("READY=1");
}

static int watch_signals_and_time(bool is_private)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    int error = sd_event_set_watchdog(self.loop, true);
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; error >= 0 && i < ARRAY_SIZE(signals); i++) {
        sigaddset(&set, signals[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        error = sd_event_add_signal(self.loop, NULL, signals[i], on_signal, NULL);
    }
    if (error >= 0 && is_private)
        error = sd_event_add_time_relative(self.loop, &self.idle, CLOCK_MONOTONIC, FIRST_RUN_US, 0,
                                           stop, NULL);
    else if (error >= 0)
        error = sd_event_add_time_relative(self.loop, NULL, CLOCK_MONOTONIC, STATUS_US, 0,
                                           on_status_due, NULL);
    return MIN(error, 0);
}

/* A private daemon is always handed its socket, which `rnicctl run` makes under its lock. */
static int open_socket(bool is_private)
{
    int fd = supervisor_socket();

    if (is_private) {
        runtime_private_dir(self.dir);
        runtime_private_file(self.socket, "sock");
        runtime_follow_link(self.socket);
    } else {
        snprintf(self.dir, sizeof(self.dir), "%s", runtime_system_dir());
        runtime_system_socket(self.socket);
    }
    if (fd == -ENOENT && !is_private) {
        fd = mkdir(self.dir, 0755) && errno != EEXIST ? -errno : runtime_listen(self.socket, 0666);
        self.owns_socket = fd >= 0;
    } else {
        self.owns_socket = fd >= 0 && is_private;
    }
    if (fd == -EADDRINUSE)
        log_error("%s is taken: another rnicd is running there", self.socket);
    else if (fd < 0 && is_private)
        log_error("a private daemon is for 'rnicctl run' to start");
    else if (fd < 0)
        log_error("cannot listen on %s: %s; RNIC_RUNTIME_DIR chooses another folder", self.socket,
                  strerror(-fd));
    return fd;
}

static int start_parts(bool is_private)
{
    int error = watch_signals_and_time(is_private);

    if (!error)
        error = net_open(self.loop, &self.net);
    if (error)
        return error;
    devices_open(self.net);
    const char *for_guests = is_private ? guests_open(self.socket) : NULL;

    sysfs_start(for_guests ? for_guests : self.socket);
    supervisor_use_journal();
    error = verbs_start();
    if (!error)
        error = cm_start(self.net);
    if (!error)
        error = admin_start();
    return error;
}

static void on_devices_closed(UNUSED void *arg, UNUSED int error, UNUSED const char *reason)
{
    self.devices_closed = true;
}

static int turn_until_quiet(uint64_t deadline_ns)
{
    while (!self.devices_closed || task_count()) {
        int left_ms = clock_ms_until(deadline_ns);
        int error = left_ms ? sd_event_run(self.loop, left_ms * 1000ULL) : -ETIMEDOUT;

        if (error < 0)
            return error;
    }
    return 0;
}

/* Programs hear of their devices' end before they lose the connection. */
static int stop_parts(void)
{
    uint64_t deadline_ns = clock_now_ns() + STOP_DEADLINE_S * NS_PER_S;

    supervisor_notify("STOPPING=1");
    service_accept(false);
    admin_refuse_runs();
    devices_close(on_devices_closed, NULL);
    int error = turn_until_quiet(deadline_ns);

    service_drop_clients();
    if (!error)
        error = turn_until_quiet(deadline_ns);
    if (error)
        return error;
    log_set_sink(NULL);
    admin_stop();
    config_stop();
    cm_stop();
    verbs_stop();
    sysfs_stop();
    methods_clear();
    tasks_release();
    net_close(self.net);
    return 0;
}

/* A program's calls come in bursts, and waking for each would take longer than answering it. */
static int turn(void)
{
    static struct linger_score score = {.span_ns = LINGER_CALL_NS};
    static struct lingering linger;
    int served =
        sd_event_run(self.loop, linger_continues(&linger, clock_now_ns()) ? 0 : UINT64_MAX);

    if (served > 0)
        linger.source = &score;
    return MIN(served, 0);
}

/* Its explanations stay, among those of the user's other runs. */
static void remove_job_folder(void)
{
    const char *name = strrchr(self.dir, '/');
    char above[PATH_MAX];

    if (!name || strncmp(name + 1, RUNTIME_JOB_PREFIX, strlen(RUNTIME_JOB_PREFIX)) != 0)
        return;
    snprintf(above, sizeof(above), "%.*s", (int)(name - self.dir), self.dir);
    explain_copy_to(above);
    tree_remove(self.dir);
}

int daemon_run(const struct daemon_options *options, struct config *config)
{
    const struct service_options service = {
        .is_private = options->is_private,
        .runtime_dir = self.dir,
        .clients_changed = options->is_private ? watch_idleness : NULL,
        .holder_added = admin_note_holder,
    };
    int listener = open_socket(options->is_private);
    int error = listener < 0 ? listener : MIN(sd_event_default(&self.loop), 0);

    if (!error)
        error = service_open(listener, &service);
    if (!error)
        error = start_parts(options->is_private);
    if (error)
        config_free(config);
    else
        error = config_start(&options->source, config, self.net, on_configured, NULL);
    while (!error && !self.stopping) {
        error = turn();
        self.stopping |= admin_refuses_runs();
    }
    if (!error)
        error = stop_parts();
    if (error && listener >= 0)
        log_error("cannot %s: %s", self.stopping ? "stop cleanly" : "run", strerror(-error));

    /* Only now may a successor start: the ports are free, and its socket is safe from us. */
    if (self.owns_socket) {
        guests_close(self.socket);
        unlink(self.socket);
    }
    if (self.stopping && options->is_job)
        remove_job_folder();
    if (!error)
        service_close();
    sd_event_source_unref(self.idle);
    sd_event_unref(self.loop);
    return error;
}
