/* rnic-adapter: a software MANA function, served over vfio-user. */
#include <errno.h>
#include <net/if.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/eventfd.h"
#include "base/scheduler.h"
#include "control.h"
#include "options.h"
#include "pci/listener.h"
#include "pci/session.h"

struct adapter {
    struct options options;
    struct loop loop;
    struct function *function;
    struct session *session;
    struct listener listener;
    struct control control;
    struct trace trace;
    struct loop_watch signals;
    bool stopping;
    bool failed;
};

static void session_ended(void *owner, int error)
{
    struct adapter *adapter = owner;

    if (error)
        log_warning("dropped the client: %s", strerror(-error));
    else
        log_info("the client has left");
    session_close(adapter->session);
    adapter->session = NULL;
    if (!adapter->options.socket_path) {
        adapter->stopping = true;
        adapter->failed = error != 0;
    }
}

static int serve_client(struct adapter *adapter, int fd)
{
    int error = session_open(adapter->function, fd, session_ended, adapter, &adapter->session);

    if (error) {
        log_error("cannot serve a client on descriptor %d: %s", fd, strerror(-error));
        close(fd);
    }
    return error;
}

static void client_arrived(struct listener *listener, int fd)
{
    struct adapter *adapter = container_of(listener, struct adapter, listener);

    if (adapter->session) {
        log_warning("turned a client away, because the function has one already");
        close(fd);
    } else {
        serve_client(adapter, fd);
    }
}

static void signalled(struct loop_watch *watch, uint32_t events UNUSED)
{
    container_of(watch, struct adapter, signals)->stopping = true;
}

static int watch_signals(struct adapter *adapter, struct loop *loop)
{
    sigset_t set;

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    adapter->signals = (struct loop_watch){signalfd(-1, &set, SFD_CLOEXEC), signalled};
    return adapter->signals.fd < 0 ? -errno : loop_watch(loop, &adapter->signals, EPOLLIN);
}

/* Each context and each vector takes descriptors. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool is_stream_socket(int fd)
{
    int type;
    socklen_t size = sizeof(type);

    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

/* Opens what the options name. Like start(), it logs any failure. */
static int open_arguments(struct options *options, struct trace *trace)
{
    struct function_setup *setup = &options->function;

    if (options->fd >= 0 && !is_stream_socket(options->fd)) {
        log_error("descriptor %d is not an open stream socket", options->fd);
        return -ENOTSOCK;
    }
    if (setup->udp_interface && !if_nametoindex(setup->udp_interface)) {
        log_error("there is no interface '%s'; `ip link` lists them", setup->udp_interface);
        return -ENODEV;
    }
    if (options->tap_name && (setup->tap_fd = tap_open(options->tap_name)) < 0) {
        log_error("cannot attach to TAP interface '%s': %s; it must be unused, and made with "
                  "`ip tuntap add %s mode tap user $USER`",
                  options->tap_name, strerror(-setup->tap_fd), options->tap_name);
        return setup->tap_fd;
    }
    setup->trace = options->trace_path ? trace : NULL;
    if (setup->trace && !(trace->file = fopen(options->trace_path, "we"))) {
        log_error("cannot write a trace to '%s': %s", options->trace_path, strerror(errno));
        return -EIO;
    }
    return 0;
}

static int start(struct adapter *adapter)
{
    struct options *options = &adapter->options;
    int error = open_arguments(options, &adapter->trace);

    if (error)
        return error;
    error = loop_open(options->function.loop = &adapter->loop);
    if (!error)
        error = watch_signals(adapter, options->function.loop);
    if (!error)
        error = function_create(&options->function, &adapter->function);
    if (error) {
        log_error("cannot start: %s", strerror(-error));
        return error;
    }
    if (options->control_path)
        error = control_open(&adapter->control, adapter->function, options->control_path);
    if (error)
        return error;
    if (!options->socket_path)
        return serve_client(adapter, options->fd);
    adapter->listener.arrived = client_arrived;
    return listener_open(&adapter->listener, options->function.loop, options->socket_path);
}

static void stop(struct adapter *adapter)
{
    struct function_setup *setup = &adapter->options.function;

    listener_close(&adapter->listener);
    control_close(&adapter->control);
    session_close(adapter->session);
    function_destroy(adapter->function);
    if (adapter->signals.fd >= 0)
        close(adapter->signals.fd);
    if (setup->loop)
        loop_close(setup->loop);
    if (adapter->trace.file)
        fclose(adapter->trace.file);
    if (setup->tap_fd >= 0)
        close(setup->tap_fd);
}

int main(int argc, char **argv)
{
    struct adapter adapter = {.signals.fd = -1};

    log_open("rnic-adapter", LOG_LEVEL_WARNING);

    int status = options_parse(&adapter.options, argc, argv);

    if (status != OPTIONS_RUN)
        return status;
    log_set_level(adapter.options.log_level);
    raise_descriptor_limit();
    eventfd_signal_start();
    scheduler_ask_for_short_slices();

    int error = start(&adapter);

    while (!error && !adapter.stopping) {
        error = loop_turn(adapter.options.function.loop, UINT64_MAX);
        if (error)
            log_error("cannot wait for work: %s", strerror(-error));
    }
    stop(&adapter);
    return error || adapter.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
