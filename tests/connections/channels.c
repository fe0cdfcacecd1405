/* Event channels as descriptors, moving between them, and endpoints that have none. */
#include "fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

TEST_FIXTURE(open_channels, close_channels);

static void start_resolving(void)
{
    client = new_id(client_channel, RDMA_PS_TCP);
    assert_ok(rdma_resolve_addr(client, NULL, test_address(7471), WAIT_MS));
    ck_assert(has_event(client_channel, WAIT_MS));
}

TEST(a_channel_is_readable_exactly_while_it_holds_an_event)
{
    struct rdma_cm_event *event;

    assert_ok(fcntl(client_channel->fd, F_SETFL, O_NONBLOCK));
    ck_assert(!has_event(client_channel, 0));
    assert_fails(rdma_get_cm_event(client_channel, &event), EAGAIN);
    start_resolving();
    expect(client_channel, RDMA_CM_EVENT_ADDR_RESOLVED);
    ck_assert(!has_event(client_channel, 0));
    assert_fails(rdma_get_cm_event(client_channel, &event), EAGAIN);
}

TEST(destroying_an_identifier_drops_its_unread_events)
{
    start_resolving();
    destroy(&client);
    ck_assert(!has_event(client_channel, 0));
}

TEST(unread_events_move_with_their_identifier)
{
    start_resolving();
    assert_ok(rdma_migrate_id(client, server_channel));
    ck_assert(!has_event(client_channel, 0));
    ck_assert_ptr_eq(expect(server_channel, RDMA_CM_EVENT_ADDR_RESOLVED).id, client);
}

TEST(a_connection_outlives_the_channel_that_it_left)
{
    connect_pair();
    struct rdma_event_channel *left = client_channel;

    client_channel = rdma_create_event_channel();
    assert_ok(rdma_migrate_id(client, client_channel));
    rdma_destroy_event_channel(left);
    assert_carries(client, server);
    assert_ok(rdma_disconnect(server));
    expect(client_channel, RDMA_CM_EVENT_DISCONNECTED);
}

static void ignore(int signal)
{
    (void)signal;
}

TEST(a_signal_interrupts_a_wait)
{
    struct sigaction action = {.sa_handler = ignore};
    struct sigevent how = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct itimerspec often = {{0, 10000000}, {0, 10000000}};
    struct rdma_cm_event *event;
    timer_t timer;

    assert_ok(sigaction(SIGUSR1, &action, NULL));
    assert_ok(timer_create(CLOCK_MONOTONIC, &how, &timer));
    assert_ok(timer_settime(timer, 0, &often, NULL));
    assert_fails(rdma_get_cm_event(client_channel, &event), EINTR);
    assert_ok(timer_delete(timer));
}

static void *take_event(void *channel)
{
    struct rdma_cm_event *event;

    if (rdma_get_cm_event(channel, &event))
        return NULL;
    void *id = event->id;

    rdma_ack_cm_event(event);
    return id;
}

TEST(threads_that_wait_on_one_channel_get_one_event_each)
{
    struct rdma_cm_id *ids[8];
    pthread_t threads[8];

    for (int i = 0; i < 8; i++)
        assert_ok(pthread_create(&threads[i], NULL, take_event, client_channel));
    for (int i = 0; i < 8; i++) {
        ids[i] = new_id(client_channel, RDMA_PS_TCP);
        assert_ok(rdma_resolve_addr(ids[i], NULL, test_address(7471), WAIT_MS));
    }
    for (int i = 0; i < 8; i++) {
        struct rdma_cm_id *id;

        assert_ok(pthread_join(threads[i], (void **)&id));
        ck_assert(id && !id->context);
        id->context = id;
    }
    for (int i = 0; i < 8; i++)
        destroy(&ids[i]);
}

static struct rdma_cm_id *new_endpoint(int flags, uint16_t port)
{
    struct rdma_addrinfo hints = {.ai_flags = flags,
                                  .ai_qp_type = IBV_QPT_RC,
                                  .ai_port_space = RDMA_PS_TCP},
                         *found;
    struct ibv_qp_init_attr wanted = {.cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct rdma_cm_id *id;

    if (flags & RAI_PASSIVE)
        hints.ai_src_addr = test_address(port), hints.ai_src_len = sizeof(struct sockaddr_in);
    else
        hints.ai_dst_addr = test_address(port), hints.ai_dst_len = sizeof(struct sockaddr_in);
    assert_ok(rdma_getaddrinfo(NULL, NULL, &hints, &found));
    assert_ok(rdma_create_ep(&id, found, NULL, &wanted));
    rdma_freeaddrinfo(found);
    return id;
}

static void *accept_one(void *unused)
{
    (void)unused;
    return rdma_get_request(listener, &server) || rdma_accept(server, NULL) ? NULL : server;
}

TEST(synchronous_endpoints_connect_and_are_refused)
{
    pthread_t thread;
    void *accepted;

    listener = new_endpoint(RAI_PASSIVE, 0);
    client = new_endpoint(0, port_of(listener));
    assert_fails(rdma_connect(client, NULL), ECONNREFUSED);
    destroy(&client);

    assert_ok(rdma_listen(listener, 1));
    assert_ok(pthread_create(&thread, NULL, accept_one, NULL));
    client = new_endpoint(0, port_of(listener));
    assert_ok(rdma_connect(client, NULL));
    assert_ok(pthread_join(thread, &accepted));
    ck_assert_ptr_nonnull(accepted);
    assert_carries(client, server);
    rdma_destroy_ep(listener);
    listener = NULL;
}
