/*
 * Fuzzes the daemon's socket: an input is what one client sends to a daemon with a software
 * adapter. Every answer must be JSON-RPC, and the client must leave nothing behind.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "admin/admin.h"
#include "base/layout.h"
#include "base/lines.h"
#include "cm/cm.h"
#include "config/apply.h"
#include "fuzz/input.h"
#include "verbs/verbs.h"

#define MUST(condition)                                                                            \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

enum {
    INPUT_MAX = 65536 /* fits in the socket */
};

static sd_event *loop;
static bool started, as_stranger;

/* The linker sends the daemon's calls here. */
int __wrap_layout_find(enum layout_part part, char path[PATH_MAX]);
bool __wrap_client_is_admin(const struct client *client);
void __real_device_add(const struct device_spec *spec, device_done_fn *done, void *arg);
void __wrap_device_add(const struct device_spec *spec, device_done_fn *done, void *arg);
void __wrap_device_delete(struct device *device, device_done_fn *done, void *arg);
void __wrap_device_reset(struct device *device, device_done_fn *done, void *arg);
int __wrap_bus_control(void);
void __wrap_log_set_level(enum log_level level);

int __wrap_layout_find(UNUSED enum layout_part part, char path[PATH_MAX])
{
    const char *build = getenv("RNIC_BUILD");

    snprintf(path, PATH_MAX, "%s/src/adapter/rnic-adapter", build ? build : "build");
    return 0;
}

bool __wrap_client_is_admin(UNUSED const struct client *client)
{
    return !as_stranger;
}

/* An input may name any socket or function, and none of them is the fuzzer's to open. */
void __wrap_device_add(const struct device_spec *spec, device_done_fn *done, void *arg)
{
    if (started)
        done(arg, -EPERM, "not while fuzzing");
    else
        __real_device_add(spec, done, arg);
}

/* The rest would change what later inputs meet. */
void __wrap_device_delete(UNUSED struct device *device, device_done_fn *done, void *arg)
{
    done(arg, -EPERM, "not while fuzzing");
}

void __wrap_device_reset(struct device *device, device_done_fn *done, void *arg)
{
    __wrap_device_delete(device, done, arg);
}

int __wrap_bus_control(void)
{
    return -EPERM;
}

void __wrap_log_set_level(UNUSED enum log_level level)
{
}

/* An input may name any address too. This has to come before libFuzzer's thread. */
__attribute__((constructor)) static void leave_the_network(void)
{
    MUST(!unshare(CLONE_NEWNET) || !unshare(CLONE_NEWUSER | CLONE_NEWNET));
}

static void on_started(UNUSED void *arg, int error, UNUSED const char *reason)
{
    MUST(!error && device_next(NULL));
    started = true;
}

static void start_daemon(void)
{
    static const char limits[] = "[limits]\nmax_message_bytes = 4K\nmax_objects = 64\n"
                                 "max_queue_bytes = 4M\nmax_registered_bytes = 1G\n";
    const struct service_options options = {.is_private = false, .runtime_dir = "/nonexistent"};
    struct net *net;

    signal(SIGPIPE, SIG_IGN);
    MUST(sd_event_default(&loop) >= 0 && !net_open(loop, &net));
    MUST(!service_open(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), &options));
    devices_open(net);
    MUST(!verbs_start() && !cm_start(net) && !admin_start());
    MUST(!config_start(&(struct config_source){.log_level = -1},
                       config_parse("limits", limits, strlen(limits), stderr), net, on_started,
                       NULL));
    while (!started)
        sd_event_run(loop, UINT64_MAX);
}

static void read_answers(struct line_reader *reader, int socket)
{
    struct line line;

    while (line_read(reader, socket, &line) == 0) {
        json_t *answer = json_loadb(line.text, line.length, 0, NULL);

        MUST(json_object_get(answer, "result") || json_object_get(answer, "method") ||
             json_is_string(json_object_get(json_object_get(answer, "error"), "message")));
        json_decref(answer);
        descriptors_close(&line.fds);
    }
}

/* The device has one task for life. */
static bool is_busy(void)
{
    return task_count() > 1;
}

static void run_until_quiet(struct line_reader *reader, int socket)
{
    while (sd_event_run(loop, is_busy() ? UINT64_MAX : 0) > 0 || is_busy())
        read_answers(reader, socket);
}

/* As a provider does, it waits for each answer, and passes a file as its memory. */
static void send_lines(struct line_reader *reader, int socket, const uint8_t *data, size_t size)
{
    struct descriptors memory = {.fd = {memfd_create("memory", MFD_CLOEXEC)}, .count = 1};

    while (size) {
        const uint8_t *end = memchr(data, '\n', size);
        struct iovec line = {(void *)data, end ? (size_t)(end - data) + 1 : size};

        descriptors_send(socket, &line, 1, &memory);
        /* A line that begins with a space is sent with no wait after it. */
        if (*data != ' ')
            run_until_quiet(reader, socket);
        data += line.iov_len;
        size -= line.iov_len;
    }
    descriptors_close(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct line_reader reader = {.limit = INT_MAX};
    int ends[2];

    if (!started)
        start_daemon();
    as_stranger = size % 4 == 0;
    MUST(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
    MUST(!service_add_connection(ends[0]));
    send_lines(&reader, ends[1], data, MIN(size, (size_t)INPUT_MAX));
    close(ends[1]);
    run_until_quiet(&reader, -1);
    line_reader_clear(&reader);

    struct device *device = device_next(NULL);

    MUST(!service_clients() && !service_holders());
    MUST(device->state == DEVICE_RUNNING && list_is_empty(&device->contexts));
    device_set_netns(device, 0);
    admin_stop();
    return 0;
}
