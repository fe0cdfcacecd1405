/* Calls that are wrong, or that ask for what rnic lacks. The identifier stays usable. */
#include "fixture.h"

TEST_FIXTURE(open_channels, close_channels);

TEST(calls_out_of_order_are_refused)
{
    struct rdma_conn_param offer = {.qp_num = 0x123};
    struct ibv_qp_attr ready = {.qp_state = IBV_QPS_RTR};
    int mask, on = 1;

    start_listener(RDMA_PS_TCP, 1);
    client = routed_id(RDMA_PS_TCP, port_of(listener));
    assert_fails(rdma_bind_addr(client, test_address(0)), EINVAL);
    assert_fails(rdma_listen(client, 1), EINVAL);
    assert_fails(rdma_resolve_addr(client, NULL, test_address(1), WAIT_MS), EINVAL);
    assert_fails(rdma_resolve_route(client, WAIT_MS), EINVAL);
    assert_fails(rdma_accept(client, &offer), EINVAL);
    assert_fails(rdma_reject(client, NULL, 0), EINVAL);
    assert_fails(rdma_disconnect(client), EINVAL);
    assert_fails(rdma_notify(client, IBV_EVENT_COMM_EST), EINVAL);
    assert_fails(rdma_init_qp_attr(client, &ready, &mask), EINVAL);
    assert_fails(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof(on)),
                 EINVAL);
    assert_ok(rdma_connect(client, &offer));
    assert_fails(rdma_connect(client, &offer), EINVAL);
    server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
}

TEST(an_answer_with_too_much_data_can_be_given_again)
{
    static const uint8_t data[UINT8_MAX];
    struct rdma_conn_param answer = {.private_data = data, .private_data_len = 197, .qp_num = 9};

    start_listener(RDMA_PS_TCP, 1);
    request(NULL);
    assert_fails(rdma_accept(server, &answer), EINVAL);
    assert_fails(rdma_reject(server, data, 149), EINVAL);
    establish(NULL);
}

TEST(bad_options_are_refused)
{
    uint8_t timeout = 32;
    int wide = 0;

    client = new_id(client_channel, RDMA_PS_TCP);
    assert_fails(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &wide, 4), EINVAL);
    assert_fails(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, NULL, 1), EFAULT);
    assert_fails(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1),
                 EINVAL);
    assert_fails(rdma_set_option(client, RDMA_OPTION_ID, 99, &wide, 4), ENOSYS);
    assert_fails(rdma_set_option(client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &wide, 4),
                 EOPNOTSUPP);
}

TEST(addresses_of_two_families_do_not_resolve)
{
    client = new_id(client_channel, RDMA_PS_TCP);
    assert_fails(rdma_resolve_addr(client, address("127.0.0.1", 0), address("::1", 1), WAIT_MS),
                 EINVAL);
}

/* The host-local device has no wire, so nothing is sent to that address. */
TEST(another_host_is_an_address_error_and_the_identifier_resolves_again)
{
    client = new_id(client_channel, RDMA_PS_TCP);
    assert_ok(rdma_resolve_addr(client, address("127.0.0.1", 0), address("203.0.113.77", 1), 100));
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_ADDR_ERROR).status, -ENETUNREACH);
    assert_ok(rdma_resolve_addr(client, NULL, test_address(1), WAIT_MS));
    expect(client_channel, RDMA_CM_EVENT_ADDR_RESOLVED);
}

TEST(the_port_space_of_ipoib_is_not_supported)
{
    struct rdma_cm_id *id;

    assert_fails(rdma_create_id(client_channel, &id, NULL, RDMA_PS_IPOIB), EOPNOTSUPP);
}
