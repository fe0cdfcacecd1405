/* The ways in which a connection, or the attempt at one, ends. */
#include "fixture.h"

TEST_FIXTURE(open_channels, close_channels);

static const struct {
    struct rdma_cm_id **first, **second;
} orders[] = {{&client, &server}, {&server, &client}};

TEST_EACH(either_side_disconnects_and_both_leave_time_wait, orders)
{
    connect_pair();
    struct rdma_cm_id *first = *orders[_i].first, *second = *orders[_i].second;

    assert_ok(rdma_disconnect(first));
    expect(second->channel, RDMA_CM_EVENT_DISCONNECTED);
    assert_ok(rdma_disconnect(second));
    ck_assert_int_eq(expect(first->channel, RDMA_CM_EVENT_DISCONNECTED).status, 0);
    ck_assert_int_eq(attributes_of(first).qp_state, IBV_QPS_ERR);
    expect(first->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
    expect(second->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

TEST(both_sides_disconnect_at_once)
{
    connect_pair();
    assert_ok(rdma_disconnect(client));
    assert_ok(rdma_disconnect(server));
    expect(client_channel, RDMA_CM_EVENT_DISCONNECTED);
    expect(server_channel, RDMA_CM_EVENT_DISCONNECTED);
    assert_ok(rdma_disconnect(client));
}

TEST_EACH(destroying_one_end_disconnects_the_other, orders)
{
    connect_pair();
    destroy(orders[_i].first);
    expect((*orders[_i].second)->channel, RDMA_CM_EVENT_DISCONNECTED);
}

TEST(destroying_a_request_rejects_it)
{
    start_listener(RDMA_PS_TCP, 1);
    request(NULL);
    destroy(&server);
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_REJECTED).status, REJECT_BY_PROGRAM);
}

TEST(destroying_a_listener_rejects_its_unread_requests)
{
    start_listener(RDMA_PS_TCP, 1);
    client = routed_id(RDMA_PS_TCP, port_of(listener));
    add_qp(client);
    assert_ok(rdma_connect(client, NULL));
    ck_assert(has_event(server_channel, WAIT_MS));
    destroy(&listener);
    ck_assert(!has_event(server_channel, 0));
    expect(client_channel, RDMA_CM_EVENT_REJECTED);
}

TEST(a_request_whose_client_has_gone_is_never_established)
{
    start_listener(RDMA_PS_TCP, 1);
    request(NULL);
    destroy(&client);
    add_qp(server);
    if (rdma_accept(server, NULL) == 0)
        expect(server_channel, RDMA_CM_EVENT_REJECTED);
    else
        ck_assert_int_eq(errno, EINVAL);
}
