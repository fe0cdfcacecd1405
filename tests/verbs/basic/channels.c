/* Completion events: arming, the channel's descriptor, and acknowledgement. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

static void deliver(uint64_t id)
{
    receive(id, 8);
    succeed(work(IBV_WR_SEND, id, 8));
}

static void assert_no_notice(const struct end *end)
{
    let_device_run();
    ck_assert(!is_readable(end->channel->fd, 0));
}

TEST(arming_gives_one_event_for_the_next_completion)
{
    deliver(0);
    expect_received(0);
    assert_no_notice(&there);
    for (int round = 0; round < 3; round++) {
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        assert_no_notice(&there);
        deliver(1);
        expect_notice(there.recv_cq);
        deliver(2);
        assert_no_notice(&there);
        expect_received(1);
        expect_received(2);
    }
}

TEST(a_send_wakes_a_program_that_is_not_polling)
{
    for (int id = 0; id < 200; id++) {
        assert_done(ibv_req_notify_cq(here.send_cq, 0));
        expect_empty(here.send_cq);
        post(work(IBV_WR_RDMA_WRITE, id, 3000));
        expect_notice(here.send_cq);
        expect_sent(id);
    }
}

/* The loop of ibv_get_cq_event(3). It allows an event for which there is no completion. */
static struct ibv_wc sleep_for_completion(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    while (!ibv_poll_cq(cq, 1, &wc)) {
        expect_notice(cq);
        assert_done(ibv_req_notify_cq(cq, 0));
    }
    return wc;
}

TEST(the_manuals_event_loop_misses_no_completion)
{
    assert_done(ibv_req_notify_cq(here.send_cq, 0));
    assert_done(ibv_req_notify_cq(there.recv_cq, 0));
    for (int id = 0; id < 500; id++) {
        struct work quiet = work(IBV_WR_RDMA_WRITE, 0, rng_size(&rng, PAGE));

        quiet.wr.send_flags = 0;
        receive(id, PAGE);
        for (uint64_t count = rng_below(&rng, 3); count; count--)
            post(quiet);
        post(work(IBV_WR_SEND, id, rng_size(&rng, PAGE)));
        ck_assert_uint_eq(sleep_for_completion(here.send_cq).wr_id, id);
        ck_assert_uint_eq(sleep_for_completion(there.recv_cq).wr_id, id);
    }
}

TEST(a_flush_raises_an_event)
{
    receive(1, 8);
    assert_done(ibv_req_notify_cq(there.recv_cq, 0));
    move(there.qp, IBV_QPS_ERR);
    expect_notice(there.recv_cq);
    expect(there.recv_cq, 1, IBV_WC_WR_FLUSH_ERR);

    assert_done(ibv_req_notify_cq(there.recv_cq, 0));
    receive(2, 8);
    expect_notice(there.recv_cq);
    expect(there.recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
}

TEST(a_channel_stays_readable_until_every_cqs_event_is_taken)
{
    enum {
        COUNT = 5
    };
    bool seen[COUNT] = {0};
    struct ibv_cq *cq;
    void *cq_context;

    for (int i = 0; i < COUNT; i++) {
        there.recv_cq = own(OBJECT_CQ, ibv_create_cq(there.context, 4, &seen[i], there.channel, 0));
        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        deliver(i);
    }
    let_device_run();
    for (int i = 0; i < COUNT; i++) {
        ck_assert(is_readable(there.channel->fd, DEADLINE_SECONDS * 1000));
        assert_done(ibv_get_cq_event(there.channel, &cq, &cq_context));
        ibv_ack_cq_events(cq, 1);
        ck_assert(cq_context == cq->cq_context && !*(bool *)cq_context);
        *(bool *)cq_context = true;
    }
    assert_no_notice(&there);
}

TEST(a_channel_works_with_epoll_and_without_blocking)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct ibv_cq *cq;
    void *cq_context;

    assert_done(fcntl(there.channel->fd, F_SETFL, O_NONBLOCK));
    assert_done(epoll_ctl(epoll, EPOLL_CTL_ADD, there.channel->fd, &event));
    for (int id = 0; id < 3; id++) {
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        ck_assert(ibv_get_cq_event(there.channel, &cq, &cq_context) == -1 && errno == EAGAIN);
        deliver(id);
        ck_assert_int_eq(epoll_wait(epoll, &event, 1, DEADLINE_SECONDS * 1000), 1);
        expect_notice(there.recv_cq);
        expect_received(id);
    }
    close(epoll);
}

TEST(many_channels_each_get_their_own_events)
{
    enum {
        COUNT = 80
    };

    for (int i = 0; i < COUNT; i++) {
        there.recv_cq = make_cq(there.context, 4, make_channel(there.context));
        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        deliver(i);
        expect_notice(there.recv_cq);
    }
    assert_no_notice(&there);
}

TEST(an_event_that_was_never_taken_goes_with_its_cq)
{
    struct ibv_cq *cq;
    void *cq_context;

    assert_done(ibv_req_notify_cq(there.recv_cq, 0));
    deliver(1);
    ck_assert(is_readable(there.channel->fd, DEADLINE_SECONDS * 1000));
    assert_done(destroy(there.qp));
    assert_done(destroy(there.recv_cq));
    assert_done(fcntl(there.channel->fd, F_SETFL, O_NONBLOCK));
    ck_assert(ibv_get_cq_event(there.channel, &cq, &cq_context) == -1 && errno == EAGAIN);
}

static atomic_bool destroyed;

static void *destroy_cq(void *cq)
{
    destroyed = ibv_destroy_cq(cq) == 0;
    return NULL;
}

TEST(destroying_a_cq_waits_until_its_events_are_acknowledged)
{
    struct ibv_cq *usual = there.recv_cq;
    struct ibv_cq *cq = there.recv_cq = ibv_create_cq(there.context, 4, NULL, there.channel, 0);
    void *cq_context;
    pthread_t thread;

    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    for (int id = 0; id < 2; id++) {
        assert_done(ibv_req_notify_cq(cq, 0));
        deliver(id);
        assert_done(ibv_get_cq_event(there.channel, &cq, &cq_context));
        expect_received(id);
    }
    assert_done(destroy(there.qp));
    there.recv_cq = usual;
    assert_done(pthread_create(&thread, NULL, destroy_cq, cq));
    ibv_ack_cq_events(cq, 1);
    let_device_run();
    ck_assert(!destroyed);
    ibv_ack_cq_events(cq, 1);
    assert_done(pthread_join(thread, NULL));
    ck_assert(destroyed);
}
