/* Starts the daemon's core without its main, turns its loop, and makes its allocations fail. */
#include "scripted/daemon.h"

#include "explain/journal.h"
#include "mana/registers.h"
#include "service/method.h"
#include "service/service.h"
#include "verbs/verbs.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool daemon_is_shared;
char daemon_refusal[512];
long daemon_allocations_left = -1;

static sd_event *loop;
static struct net *net;
static char runtime_dir[32];
static bool turning;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);

static bool allocation_fails(void)
{
    if (!turning || daemon_allocations_left < 0 || daemon_allocations_left-- != 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *__wrap_malloc(size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void daemon_turn(uint64_t deadline_ns)
{
    require(clock_now_ns() < deadline_ns);
    turning = true;
    require(sd_event_run(loop, 100000) >= 0);
    turning = false;
}

void daemon_open(void)
{
    struct service_options options = {.is_private = !daemon_is_shared, .runtime_dir = runtime_dir};
    struct sockaddr_un any = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    script = (struct script){.depth = 4,
                             .max_request = MANA_MESSAGE_MAX_SIZE,
                             .vectors = 3,
                             .eqs = 16,
                             .page_size = MANA_PAGE_SIZE};
    strcpy(runtime_dir, "/tmp/rnic-test.XXXXXX");
    json_set_alloc_funcs(malloc, free);
    require(mkdtemp(runtime_dir));
    require(!bind(listener, (struct sockaddr *)&any, sizeof(any.sun_family)) &&
            !listen(listener, 1));
    require(sd_event_default(&loop) >= 0);
    require(!net_open(loop, &net) && !service_open(listener, &options));
    devices_open(net);
    require(!verbs_start());
}

struct outcome {
    bool known;
    int error;
};

static void on_done(void *arg, int error, const char *reason)
{
    *(struct outcome *)arg = (struct outcome){true, error};
    snprintf(daemon_refusal, sizeof(daemon_refusal), "%s", reason);
}

static void remove_file(const char *name)
{
    char path[128];

    snprintf(path, sizeof(path), "%s/%s", runtime_dir, name);
    unlink(path);
}

void daemon_close(void)
{
    struct outcome closed = {0};

    devices_close(on_done, &closed);
    run_until(closed.known);
    service_close();
    run_until(!task_count());
    require((!script.objects || script.lies) && !script.mappings);
    verbs_stop();
    methods_clear();
    tasks_release();
    net_close(net);
    loop = sd_event_unref(loop);
    remove_file(EXPLAIN_FILE);
    remove_file(EXPLAIN_OLDER_FILE);
    rmdir(runtime_dir);
}

int daemon_add_device(uint32_t timeout_ms)
{
    struct device_spec spec = {.name = "rnic0", .type = BUS_SOFT, .command_timeout_ms = timeout_ms};
    struct outcome added = {0};

    device_add(&spec, on_done, &added);
    run_until(added.known);
    return added.error;
}

struct device *daemon_device(void)
{
    return device_find("rnic0");
}

struct job {
    void (*body)(void *arg);
    void *arg;
    bool done;
};

static void run_job(void *arg)
{
    struct job *job = arg;

    job->body(job->arg);
    job->done = true;
}

void daemon_run(void (*body)(void *arg), void *arg)
{
    struct job job = {body, arg, false};

    require(!task_start(run_job, &job));
    run_until(job.done);
}
