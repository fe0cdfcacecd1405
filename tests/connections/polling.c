/* A program that polls its channel and its CQ by turns, as libfabric does. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "fixture.h"

TEST_FIXTURE(open_channels, close_channels);

static void find_empty(int times)
{
    struct rdma_cm_event *event;

    assert_ok(fcntl(server_channel->fd, F_SETFL, O_NONBLOCK));
    while (times--)
        assert_fails(rdma_get_cm_event(server_channel, &event), EAGAIN);
}

TEST(a_polling_program_gets_another_turn_before_a_disconnect)
{
    struct epoll_event edge = {.events = EPOLLIN | EPOLLET};
    struct rdma_cm_event *event;
    int epoll = epoll_create1(0);

    connect_pair();
    find_empty(2);
    assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, server_channel->fd, &edge));
    assert_ok(rdma_disconnect(client));
    ck_assert_int_eq(epoll_wait(epoll, &edge, 1, WAIT_MS), 1);
    assert_fails(rdma_get_cm_event(server_channel, &event), EAGAIN);
    ck_assert_int_eq(epoll_wait(epoll, &edge, 1, WAIT_MS), 1);
    expect(server_channel, RDMA_CM_EVENT_DISCONNECTED);
    close(epoll);
}

static const struct {
    int empty_calls, flags;
} waiters[] = {{1, O_NONBLOCK}, {2, 0}};

TEST_EACH(a_program_that_waits_gets_a_disconnect_at_once, waiters)
{
    connect_pair();
    find_empty(waiters[_i].empty_calls);
    assert_ok(fcntl(server_channel->fd, F_SETFL, waiters[_i].flags));
    assert_ok(rdma_disconnect(client));
    expect(server_channel, RDMA_CM_EVENT_DISCONNECTED);
}
