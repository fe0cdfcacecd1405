/* Clients that take all that the limits of quotas.bats give a user. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/runtime.h"
#include "victim.h"

enum {
    MAX_CONTEXTS = 4,
    MAX_OBJECTS = 100,
    MAX_REGISTERED_BYTES = 4 << 20,
    MAX_CONNECTIONS = 16,
    MAX_MESSAGE_BYTES = 8192,
    MAX_NESTING = 8,
    FIXTURE_CONTEXTS = 2,
};

TEST_FIXTURE(connect_rc, destroy_all);

TEST(contexts_are_limited_and_a_closed_one_makes_room)
{
    struct ibv_context *last = NULL;

    for (int count = FIXTURE_CONTEXTS; count < MAX_CONTEXTS; count++)
        last = make_context();
    assert_refused(ibv_open_device(here.context->device), ENOMEM);
    assert_done(destroy(last));
    make_context();
}

TEST(objects_are_limited_over_all_of_a_users_contexts)
{
    struct ibv_pd *pd, *last = NULL;
    int count = 0;

    while (count <= MAX_OBJECTS && (pd = ibv_alloc_pd(here.context))) {
        last = own(OBJECT_PD, pd);
        count++;
    }
    ck_assert(count > MAX_OBJECTS / 2 && count < MAX_OBJECTS);
    assert_refused(ibv_alloc_pd(there.context), ENOMEM);
    assert_refused(ibv_create_cq(there.context, 1, NULL, NULL, 0), ENOMEM);
    assert_connection_works();
    assert_done(destroy(last));
    make_pd(there.context);
}

TEST(registered_bytes_are_limited_exactly)
{
    size_t left = MAX_REGISTERED_BYTES - FIXTURE_CONTEXTS * MEMORY_SIZE;
    uint8_t *memory = make_memory(MAX_REGISTERED_BYTES);

    assert_refused(ibv_reg_mr(here.pd, memory, left + 1, 0), ENOMEM);

    struct ibv_mr *mr = make_mr(here.pd, memory, left, 0);

    assert_refused(ibv_reg_mr(there.pd, memory, 1, 0), ENOMEM);
    assert_done(destroy(mr));
    make_mr(there.pd, memory, left, 0);
}

TEST(the_bytes_of_queues_are_limited)
{
    /* The largest takes over half of them. */
    make_cq(here.context, limits.max_cqe, NULL);
    assert_refused(ibv_create_cq(there.context, limits.max_cqe, NULL, NULL, 0), ENOMEM);
    assert_unharmed();
}

static int connect_to_daemon(void)
{
    char socket_path[PATH_MAX];
    int fd = runtime_connect(socket_path);

    ck_assert_int_ge(fd, 0);
    return fd;
}

/* Asks for the status with this text as its id, and returns the start of the reply. */
static const char *ask(int fd, const char *id)
{
    static char request[2 * MAX_MESSAGE_BYTES], reply[1024];
    int length = snprintf(request, sizeof(request),
                          "{\"jsonrpc\":\"2.0\",\"method\":\"daemon.status\",\"id\":%s}\n", id);

    /* A daemon that turns us away may have hung up already. */
    send(fd, request, length, MSG_NOSIGNAL);
    ck_assert(is_readable(fd, DEADLINE_SECONDS * 1000));

    ssize_t count = recv(fd, reply, sizeof(reply) - 1, 0);

    ck_assert_int_gt(count, 0);
    reply[count] = '\0';
    return reply;
}

#define assert_says(text, part)                                                                    \
    do {                                                                                           \
        const char *said = (text);                                                                 \
        ck_assert_msg(strstr(said, part), "'%s' is not in %s", part, said);                        \
    } while (0)

TEST(a_message_that_is_too_long_is_refused)
{
    char id[MAX_MESSAGE_BYTES] = "";

    memset(id, ' ', sizeof(id) - 2);
    id[sizeof(id) - 2] = '1';
    assert_says(ask(connect_to_daemon(), id + 100), "\"result\"");
    assert_says(ask(connect_to_daemon(), id), "max_message_bytes");
    assert_unharmed();
}

TEST(a_message_that_is_nested_too_deeply_is_refused)
{
    char id[2 * MAX_NESTING + 1] = "";

    memset(id, '[', MAX_NESTING);
    memset(id + MAX_NESTING, ']', MAX_NESTING);
    assert_says(ask(connect_to_daemon(), id), "max_nesting");
    assert_unharmed();
}

/* Last, since the daemon learns only later that these connections have gone. */
TEST(connections_are_limited)
{
    const char *reply;
    int count = 0;

    while (strstr(reply = ask(connect_to_daemon(), "1"), "\"result\""))
        ck_assert_int_le(++count, MAX_CONNECTIONS - FIXTURE_CONTEXTS);
    ck_assert_int_gt(count, 0);
    assert_says(reply, "max_connections");
    assert_unharmed();
}
