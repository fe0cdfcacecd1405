/* Raw Ethernet queues, and what becomes of them when RDMA is absent or suspended. */
#include "contract/version.h"
#include "device/device.h"
#include "mana/ethernet_commands.h"
#include "mana/queue.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <inttypes.h>
#include <string.h>

#define KEY_PART "0123456789abcdef"
#define KEY KEY_PART KEY_PART KEY_PART KEY_PART KEY_PART

static struct peer peer;
static int64_t pd;

static void open_raw(struct peer *who)
{
    peer_connect(who);
    ck_assert_int_ge(
        peer_call(who, "context.open", "'version':%d,'device':'rnic0_eth'", CONTRACT_VERSION), 0);
}

static void start_with(bool no_rdma)
{
    daemon_open();
    script.client_maps = true;
    script.no_rdma = no_rdma;
    ck_assert_int_eq(daemon_add_device(0), 0);
    open_raw(&peer);
    pd = peer_call(&peer, "pd.create", " ");
    ck_assert_int_gt(pd, 0);
}

static void stop(void)
{
    peer_disconnect(&peer);
    daemon_close();
}

static int64_t create_sender(struct peer *who, int64_t in_pd, int port)
{
    int64_t cq = peer_create_cq(who);

    return peer_call(who, "wq.create", "'pd':%" PRId64 ",'cq':%" PRId64 ",'bytes':4096,'port':%d",
                     in_pd, cq, port);
}

static int64_t create_receiver(void)
{
    int64_t cq = peer_create_cq(&peer);

    return peer_call(&peer, "wq.create", "'pd':%" PRId64 ",'cq':%" PRId64 ",'bytes':4096", pd, cq);
}

static int64_t steer(int port, int64_t first, int64_t second)
{
    return peer_call(&peer, "steering.create",
                     "'pd':%" PRId64 ",'port':%d,'key':'" KEY "','wqs':[%" PRId64 ",%" PRId64 "]",
                     pd, port, first, second);
}

static const bool lacks_rdma[] = {false, true};

TEST_EACH(each_port_takes_queues_with_or_without_rdma, lacks_rdma)
{
    start_with(lacks_rdma[_i]);
    for (int port = 1; port <= 2; port++) {
        int64_t first = create_receiver(), second = create_receiver();

        ck_assert_int_gt(create_sender(&peer, pd, port), 0);
        ck_assert_int_gt(steer(port, first, second), 0);
    }
    ck_assert_int_eq(create_sender(&peer, pd, 0), -EINVAL);
    ck_assert_int_eq(create_sender(&peer, pd, 3), -EINVAL);
    stop();
}

TEST(a_port_serves_one_domain_until_its_last_queue_goes)
{
    struct peer other;

    start_with(false);
    open_raw(&other);
    int64_t other_pd = peer_call(&other, "pd.create", " "), sender = create_sender(&peer, pd, 1);

    ck_assert_int_eq(create_sender(&other, other_pd, 1), -EBUSY);
    ck_assert_int_eq(peer_call(&peer, "wq.destroy", "'wq':%" PRId64, sender), 0);
    ck_assert_int_gt(create_sender(&other, other_pd, 1), 0);
    peer_disconnect(&other);
    stop();
}

TEST(a_table_names_only_free_receive_queues)
{
    start_with(false);
    int64_t first = create_receiver(), second = create_receiver();

    ck_assert_int_eq(steer(1, first, create_sender(&peer, pd, 1)), -EINVAL);
    ck_assert_int_eq(steer(1, first, pd), -EINVAL);
    int64_t steering = steer(1, first, first);

    ck_assert_int_gt(steering, 0);
    ck_assert_int_eq(steer(1, second, second), -EBUSY);
    ck_assert_int_eq(steer(2, second, first), -EBUSY);
    ck_assert_int_eq(peer_call(&peer, "wq.destroy", "'wq':%" PRId64, first), -EBUSY);
    ck_assert_int_eq(peer_call(&peer, "steering.destroy", "'steering':%" PRId64, steering), 0);
    ck_assert_int_gt(steer(2, second, first), 0);
    stop();
}

TEST(suspending_rdma_leaves_raw_queues_alone)
{
    start_with(false);
    ck_assert_int_gt(create_sender(&peer, pd, 1), 0);
    unsigned int destroyed = script_count(MANA_CMD_DESTROY_WQ), resets = script.resets;

    script_event(SCRIPT_CHANNEL_EQ, MANA_EQE_SERVICE,
                 MANA_PUT(MANA_EQE_SERVICE_KIND, MANA_SERVICE_RDMA_SUSPEND), 0);
    run_until(daemon_device()->state == DEVICE_SUSPENDED);
    ck_assert_int_gt(create_sender(&peer, pd, 1), 0);
    ck_assert_uint_eq(script_count(MANA_CMD_DESTROY_WQ), destroyed);
    ck_assert_uint_eq(script.resets, resets);
    stop();
}
