/* Clients that call the daemon's methods themselves, without the provider's good manners. */
#include <jansson.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/runtime.h"
#include "contract/version.h"
#include "victim.h"

static int daemon_socket;
static struct line_reader reader = {.limit = 1 << 20};
static struct descriptors received;
static json_t *reply;

static void setup(void)
{
    char socket_path[PATH_MAX];

    connect_rc();
    daemon_socket = runtime_connect(socket_path);
    ck_assert_int_ge(daemon_socket, 0);
}

TEST_FIXTURE(setup, destroy_all);

/* Takes `params`, and returns the result or NULL. */
static json_t *call(const char *method, json_t *params)
{
    uint64_t deadline = clock_now_ns() + DEADLINE_SECONDS * NS_PER_S;
    json_t *request =
        json_pack("{ss si ss so}", "jsonrpc", "2.0", "id", 1, "method", method, "params", params);
    char *text = json_dumps(request, JSON_COMPACT);
    struct line line;

    assert_done(line_write_until(daemon_socket, text, NULL, deadline));
    assert_done(line_read_until(&reader, daemon_socket, &line, deadline));
    free(text);
    json_decref(request);
    json_decref(reply);
    reply = json_loads(line.text, 0, NULL);
    received = line.fds;
    return json_object_get(reply, "result");
}

static json_t *open_context(void)
{
    return call("context.open",
                json_pack("{si ss}", "version", CONTRACT_VERSION, "device", "rnic0"));
}

TEST(a_client_cannot_name_anothers_objects)
{
    const char *const methods[][2] = {
        {"qp.destroy", "qp"}, {"qp.query", "qp"},   {"mr.destroy", "mr"},
        {"cq.destroy", "cq"}, {"pd.destroy", "pd"}, {"channel.destroy", "channel"},
    };
    const uint32_t known[] = {there.qp->qp_num, there.qp->handle,      there.mr->handle,
                              there.mr->rkey,   there.recv_cq->handle, there.pd->handle};

    ck_assert_ptr_nonnull(open_context());
    for (size_t i = 0; i < sizeof(methods) / sizeof(methods[0]); i++) {
        for (size_t guess = 0; guess < 32; guess++) {
            json_int_t handle = guess < 6 ? known[guess] : guess - 6;

            ck_assert_ptr_null(call(methods[i][0], json_pack("{sI}", methods[i][1], handle)));
        }
    }
    assert_unharmed();
}

static int count_sealed_files(const struct descriptors *fds)
{
    int files = 0;

    for (size_t i = 0; i < fds->count; i++) {
        struct stat status;

        assert_done(fstat(fds->fd[i], &status));
        if (S_ISREG(status.st_mode) && status.st_size) {
            ck_assert(ftruncate(fds->fd[i], 0) == -1 && errno == EPERM);
            files++;
        }
    }
    return files;
}

TEST(shared_memory_cannot_be_shrunk_nor_the_directory_written)
{
    struct descriptors welcomed = {0};
    char welcome[256];

    ck_assert_ptr_nonnull(open_context());
    ck_assert_int_eq(count_sealed_files(&received), 1);

    /* The firmware's socket comes last, and the directory first on it. */
    ck_assert_int_gt(
        descriptors_receive(received.fd[received.count - 1], welcome, sizeof(welcome), &welcomed),
        0);
    ck_assert_int_eq(count_sealed_files(&welcomed), 3);
    ck_assert(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, welcomed.fd[0], 0) == MAP_FAILED);
    ck_assert_int_eq(pwrite(welcomed.fd[0], "", 1, 0), -1);
    assert_unharmed();
}

TEST(a_client_that_floods_and_never_reads_holds_up_no_other)
{
    static const char request[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"pd.create\"}\n";

    ck_assert_ptr_nonnull(open_context());
    for (int round = 0; round < 10; round++) {
        for (int count = 0; count < 10000; count++) {
            if (send(daemon_socket, request, sizeof(request) - 1, MSG_NOSIGNAL) < 0)
                break;
        }
        assert_unharmed();
    }
}

TEST(keys_follow_no_pattern_and_are_not_soon_used_again)
{
    enum {
        COUNT = 200
    };
    uint32_t keys[COUNT], ever_set = 0, ever_clear = 0;
    int repeated_steps = 0;

    for (int i = 0; i < COUNT; i++) {
        struct ibv_mr *mr = make_mr(there.pd, there.memory, PAGE, READ_WRITE);

        keys[i] = mr->rkey;
        ever_set |= keys[i];
        ever_clear |= ~keys[i];
        repeated_steps += i > 1 && keys[i] - keys[i - 1] == keys[i - 1] - keys[i - 2];
        assert_done(destroy(mr));
    }
    ck_assert_int_lt(repeated_steps, 5);
    ck_assert_int_ge(__builtin_popcount(ever_set & ever_clear), 22);
}
