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
    uint32_t eq, vector;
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

TEST(past_the_last_vector_each_event_is_relayed_to_its_own_channel)
{
    struct listener direct = create_channel(), one = create_channel(), other = create_channel();
    eventfd_t count;

    ck_assert_uint_eq(one.vector, other.vector);
    for (int i = 0; i < 3; i++)
        script_event(other.eq, MANA_EQE_COMPLETION, 8, 0);
    run_until(is_signalled(&other));
    ck_assert_int_eq(eventfd_read(other.fd, &count), 0);
    ck_assert_uint_eq(count, 3);
    ck_assert(!is_signalled(&one) && !is_signalled(&direct));
}

TEST(a_client_that_fills_its_eventfd_does_not_block_the_relay)
{
    create_channel();
    struct listener full = create_channel(), other = create_channel();

    ck_assert_int_eq(eventfd_write(full.fd, UINT64_MAX - 1), 0);
    script_event(full.eq, MANA_EQE_COMPLETION, 8, 0);
    script_event(other.eq, MANA_EQE_COMPLETION, 8, 0);
    run_until(is_signalled(&other));
}
