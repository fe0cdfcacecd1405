/* Answers the provider's methods with made-up handles and rings. Any surprise aborts the test. */
#include "provider/stand_in.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/macros.h"
#include "contract/event.h"
#include "control/fields.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

enum {
    PAGE = 4096,
    ARENA_BYTES = 1 << 28,
    DEADLINE_SECONDS = 3600, /* the tests have their own, and a fuzzer runs long */
};

static struct {
    bool extended;
    char folder[32];
    struct sockaddr_un address;
    int listener, arena, doorbell, events[2];
    pthread_t thread;
    uint32_t handles, regions;
    uint64_t arena_used;

    pthread_mutex_t lock;
    pthread_cond_t called;
    json_t *calls;
    size_t awaited;
    json_t *override;
    int refusal;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER, .called = PTHREAD_COND_INITIALIZER};

static json_t *place(uint32_t id, uint64_t bytes)
{
    uint64_t offset = self.arena_used;

    self.arena_used += bytes + PAGE;
    return json_pack("{s:i,s:I,s:I}", "id", (int)id, "offset", (json_int_t)offset, "bytes",
                     (json_int_t)bytes);
}

static json_t *open_context(struct descriptors *fds)
{
    *fds = (struct descriptors){
        {dup(self.arena), self.events[1], dup(self.doorbell), eventfd(0, 0)}, 4};
    return json_pack("{s:b,s:i,s:{s:i,s:i},s:[ssss],s:{s:s,s:i,s:i,s:i,s:i,s:i,s:i}}", "extended",
                     self.extended, "arena_bytes", ARENA_BYTES, "doorbell", "offset", 0, "bytes",
                     PAGE, "descriptors", "arena", "events", "doorbell", "iommu", "attributes",
                     "max_mr_size", "0x100000000", "max_qp_wr", 4096, "max_sge", 15, "max_cqe",
                     65536, "max_srq_wr", 4096, "max_srq_sge", 15, "max_inline_data",
                     self.extended ? STAND_IN_MAX_INLINE : 0);
}

static json_t *create_qp(const json_t *params, uint32_t handle)
{
    uint32_t qpn = 0x400 + 4 * handle;

    return json_pack("{s:i,s:i,s:o,s:o,s:o}", "qp", (int)handle, "qp_num", (int)qpn, "send",
                     place(qpn + 0x800, field_number(params, "send_bytes")), "recv",
                     place(qpn, field_number(params, "recv_bytes")), "read",
                     place(qpn + 1, field_number(params, "read_bytes")));
}

static json_t *answer(const char *method, const json_t *params, struct descriptors *fds)
{
    uint32_t handle = ++self.handles;

    if (strcmp(method, "context.open") == 0)
        return open_context(fds);
    if (strcmp(method, "qp.create") == 0)
        return create_qp(params, handle);
    if (strcmp(method, "channel.create") == 0) {
        *fds = (struct descriptors){{eventfd(0, 0)}, 1};
        return json_pack("{s:i,s:o,s:[s]}", "channel", (int)handle, "queue", place(handle, PAGE),
                         "descriptors", "interrupt");
    }
    if (strcmp(method, "ah.resolve") == 0)
        return json_pack("{s:o}", "vector", json_sprintf("a1%092db2", 0));
    uint32_t key = STAND_IN_LKEY + 0x100 * self.regions;

    self.regions += strncmp(method, "mr.", 3) == 0 || strcmp(method, "mw.create") == 0;
    /* Whatever else a result may need. */
    return json_pack("{s:i,s:i,s:i,s:i,s:i,s:o,s:o,s:o}", "pd", (int)handle, "mr", (int)handle,
                     "mw", (int)handle, "cq", (int)handle, "srq", (int)handle, "lkey",
                     field_hex(key), "rkey", field_hex(key), "queue",
                     place(handle, field_number(params, "bytes")));
}

static json_t *reply_to(json_t *request, struct descriptors *fds)
{
    json_t *reply = json_pack("{s:O}", "id", json_object_get(request, "id"));

    pthread_mutex_lock(&self.lock);
    if (self.refusal) {
        json_object_set_new(
            reply, "error",
            json_pack("{s:s,s:{s:i}}", "message", "refused", "data", "errno", self.refusal));
    } else {
        json_t *result =
            answer(field_text(request, "method"), json_object_get(request, "params"), fds);

        json_object_update_new(result, self.override);
        json_object_set_new(reply, "result", result);
        self.override = NULL;
    }
    self.refusal = 0;
    json_array_append_new(self.calls, request);
    pthread_cond_broadcast(&self.called);
    pthread_mutex_unlock(&self.lock);
    return reply;
}

static void *serve(void *unused UNUSED)
{
    uint64_t deadline = clock_now_ns() + DEADLINE_SECONDS * NS_PER_S;
    int client = accept(self.listener, NULL, NULL);
    struct line_reader reader = {.limit = 1 << 16};
    struct line line;

    REQUIRE(client >= 0);
    unlink(self.address.sun_path);
    rmdir(self.folder);
    while (line_read_until(&reader, client, &line, deadline) == 0) {
        struct descriptors fds = {0};
        json_t *reply = reply_to(json_loads(line.text, 0, NULL), &fds);
        char *text = json_dumps(reply, JSON_COMPACT);

        REQUIRE(text && line_write_until(client, text, &fds, deadline) == 0);
        descriptors_close(&fds);
        free(text);
        json_decref(reply);
    }
    line_reader_clear(&reader);
    close(client);
    return NULL;
}

static int sparse_file(off_t bytes)
{
    int fd = memfd_create("stand-in", MFD_CLOEXEC);

    REQUIRE(fd >= 0 && ftruncate(fd, bytes) == 0);
    return fd;
}

void stand_in_start(bool extended)
{
    self.extended = extended;
    self.handles = self.regions = 0;
    self.arena_used = self.awaited = 0;
    self.calls = json_array();
    self.arena = sparse_file(ARENA_BYTES);
    self.doorbell = sparse_file(PAGE);
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, self.events) == 0);
    snprintf(self.folder, sizeof(self.folder), "/tmp/rnic.XXXXXX");
    REQUIRE(mkdtemp(self.folder));
    self.address.sun_family = AF_UNIX;
    snprintf(self.address.sun_path, sizeof(self.address.sun_path), "%s/socket", self.folder);
    setenv("RNIC_SOCKET", self.address.sun_path, 1);
    self.listener = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(bind(self.listener, (struct sockaddr *)&self.address, sizeof(self.address)) == 0);
    REQUIRE(listen(self.listener, 1) == 0);
    REQUIRE(pthread_create(&self.thread, NULL, serve, NULL) == 0);
}

void stand_in_stop(void)
{
    const int fds[] = {self.listener, self.arena, self.doorbell, self.events[0]};

    pthread_join(self.thread, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        close(fds[i]);
    json_decref(self.calls);
}

void stand_in_raise(uint32_t type, uint32_t element)
{
    struct contract_event event = {type, element};

    REQUIRE(write(self.events[0], &event, sizeof(event)) == sizeof(event));
}

void stand_in_die(void)
{
    shutdown(self.events[0], SHUT_RDWR);
}

json_t *stand_in_await(const char *method)
{
    json_t *call = NULL;

    pthread_mutex_lock(&self.lock);
    while (!call || strcmp(field_text(call, "method"), method) != 0) {
        while (self.awaited == json_array_size(self.calls))
            pthread_cond_wait(&self.called, &self.lock);
        call = json_array_get(self.calls, self.awaited++);
    }
    pthread_mutex_unlock(&self.lock);
    return json_object_get(call, "params");
}

void stand_in_skip_calls(void)
{
    self.awaited = stand_in_call_count();
}

void stand_in_override(json_t *fields)
{
    pthread_mutex_lock(&self.lock);
    self.override = fields;
    pthread_mutex_unlock(&self.lock);
}

void stand_in_refuse(int error)
{
    pthread_mutex_lock(&self.lock);
    self.refusal = error;
    pthread_mutex_unlock(&self.lock);
}

size_t stand_in_call_count(void)
{
    pthread_mutex_lock(&self.lock);
    size_t count = json_array_size(self.calls);

    pthread_mutex_unlock(&self.lock);
    return count;
}
