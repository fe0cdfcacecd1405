/* How completion events reach a client: by its own vector, or relayed once those run out. */
#include "mana/gdma_commands.h"
#include "mana/queue.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct listener {
    int64_t handle;
    uint32_t eq, vector; /* of its own, if it is not relayed */
    bool relayed;
    int fd;
};

static struct peer peer;
static uint32_t latest_vector;

static uint32_t record(const union message *request)
{
    if (request->request.header.code == MANA_CMD_CREATE_QUEUE)
        latest_vector = ((const struct mana_create_queue_request *)request)->vector;
    return 0;
}

static void start(void)
{
    daemon_open();
    script.before = record;
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
}

static void stop(void)
{
    peer_disconnect(&peer);
    daemon_close();
}

TEST_FIXTURE(start, stop);

static struct listener create_channel(void)
{
    int64_t handle = peer_call(&peer, "channel.create", " ");

    ck_assert_int_gt(handle, 0);
    return (struct listener){handle, script.latest_eq, latest_vector,
                             json_is_true(json_object_get(peer.result, "relayed")),
                             descriptors_take(&peer.fds, 0)};
}

static bool is_signalled(const struct listener *listener)
{
    return poll(&(struct pollfd){.fd = listener->fd, .events = POLLIN}, 1, 0) == 1;
}

TEST(a_channel_with_its_own_vector_is_signalled_without_the_daemon)
{
    struct listener direct = create_channel();

    script_event(direct.eq, MANA_EQE_COMPLETION, 8, 0);
    ck_assert(is_signalled(&direct));
}

TEST(a_destroyed_channel_gives_its_vector_to_the_next_and_hears_no_more)
{
    struct listener first = create_channel();

    ck_assert_int_eq(peer_call(&peer, "channel.destroy", "'channel':%" PRId64, first.handle), 0);
    struct listener second = create_channel();

    ck_assert_uint_eq(second.vector, first.vector);
    script_event(second.eq, MANA_EQE_COMPLETION, 8, 0);
    ck_assert(is_signalled(&second) && !is_signalled(&first));
}

/* Returns the id of a new CQ of the channel's. */
static uint32_t create_cq(const struct listener *listener)
{
    ck_assert_int_gt(
        peer_call(&peer, "cq.create", "'cqe':1,'bytes':4096,'channel':%" PRId64, listener->handle),
        0);
    return (uint32_t)json_integer_value(
        json_object_get(json_object_get(peer.result, "queue"), "id"));
}

static void complete(uint32_t cq)
{
    script_event(daemon_device()->completions.id, MANA_EQE_COMPLETION, cq, 0);
}

TEST(past_the_last_vector_channels_take_no_eq_and_each_event_is_relayed_to_its_own)
{
    struct listener direct = create_channel(), one = create_channel(), other = create_channel();
    uint32_t cq = create_cq(&other);
    eventfd_t count;

    ck_assert(!direct.relayed && one.relayed && other.relayed);
    ck_assert_uint_eq(other.eq, direct.eq);
    create_cq(&one);
    for (int i = 0; i < 3; i++)
        complete(cq);
    run_until(is_signalled(&other));
    ck_assert_int_eq(eventfd_read(other.fd, &count), 0);
    ck_assert_uint_eq(count, 3);
    ck_assert(!is_signalled(&one) && !is_signalled(&direct));
}

TEST(a_function_with_few_eqs_relays_although_it_has_vectors)
{
    peer_disconnect(&peer);
    script.eqs = 4;
    device_reset(daemon_device(), NULL, NULL);
    run_until(daemon_device()->state == DEVICE_RUNNING);
    ck_assert_int_eq(peer_open(&peer), 0);
    ck_assert(create_channel().relayed);
}

TEST(a_client_that_fills_its_eventfd_does_not_block_the_relay)
{
    create_channel();
    struct listener full = create_channel(), other = create_channel();
    uint32_t cqs[] = {create_cq(&full), create_cq(&other)};

    ck_assert_int_eq(eventfd_write(full.fd, UINT64_MAX - 1), 0);
    complete(cqs[0]);
    complete(cqs[1]);
    run_until(is_signalled(&other));
}
