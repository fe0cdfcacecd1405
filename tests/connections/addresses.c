/* Binding to addresses and ports, and resolving them. */
#include "fixture.h"

TEST_FIXTURE(open_channels, close_channels);

static void set_flag(struct rdma_cm_id *id, int option, int value)
{
    assert_ok(rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value)));
}

TEST(a_wildcard_bind_takes_a_free_port_and_no_device)
{
    start_listener(RDMA_PS_TCP, 1);
    client = new_id(client_channel, RDMA_PS_TCP);
    assert_ok(rdma_bind_addr(client, address("0.0.0.0", 0)));
    ck_assert_uint_ge(port_of(client), 1024);
    ck_assert_uint_ne(port_of(client), port_of(listener));
    ck_assert_ptr_null(client->verbs);
}

TEST(a_bind_to_loopback_takes_no_device)
{
    client = new_id(client_channel, RDMA_PS_TCP);
    assert_ok(rdma_bind_addr(client, address("127.0.0.1", 0)));
    ck_assert_ptr_null(client->verbs);
}

TEST(a_bind_to_another_hosts_address_is_refused)
{
    client = new_id(client_channel, RDMA_PS_TCP);
    ck_assert_int_eq(rdma_bind_addr(client, address("203.0.113.77", 0)), -1);
    ck_assert(errno == EADDRNOTAVAIL || errno == ENODEV);
    assert_ok(rdma_bind_addr(client, address("0.0.0.0", 0)));
}

TEST(listening_without_a_bind_takes_a_free_port)
{
    listener = new_id(server_channel, RDMA_PS_TCP);
    assert_ok(rdma_listen(listener, 0));
    request(NULL);
}

TEST(a_port_has_one_holder_until_that_is_destroyed)
{
    start_listener(RDMA_PS_TCP, 1);
    uint16_t port = port_of(listener);

    client = new_id(client_channel, RDMA_PS_TCP);
    assert_fails(rdma_bind_addr(client, address("0.0.0.0", port)), EADDRINUSE);
    assert_fails(rdma_bind_addr(client, test_address(port)), EADDRINUSE);
    destroy(&listener);
    assert_ok(rdma_bind_addr(client, test_address(port)));
}

TEST(the_two_port_spaces_are_apart)
{
    start_listener(RDMA_PS_TCP, 1);
    client = new_id(client_channel, RDMA_PS_UDP);
    assert_ok(rdma_bind_addr(client, address("0.0.0.0", port_of(listener))));
}

TEST(reuseaddr_shares_a_port_but_not_with_a_listener)
{
    client = new_id(client_channel, RDMA_PS_TCP);
    listener = new_id(server_channel, RDMA_PS_TCP);
    set_flag(client, RDMA_OPTION_ID_REUSEADDR, 1);
    set_flag(listener, RDMA_OPTION_ID_REUSEADDR, 1);
    assert_ok(rdma_bind_addr(client, address("0.0.0.0", 0)));
    assert_ok(rdma_bind_addr(listener, address("0.0.0.0", port_of(client))));
    assert_fails(rdma_listen(listener, 1), EADDRINUSE);
    destroy(&client);
    assert_ok(rdma_listen(listener, 1));

    client = new_id(client_channel, RDMA_PS_TCP);
    set_flag(client, RDMA_OPTION_ID_REUSEADDR, 1);
    assert_fails(rdma_bind_addr(client, address("0.0.0.0", port_of(listener))), EADDRINUSE);
}

static void listen_on_ipv6_wildcard(int family_only)
{
    listener = new_id(server_channel, RDMA_PS_TCP);
    set_flag(listener, RDMA_OPTION_ID_AFONLY, family_only);
    assert_ok(rdma_bind_addr(listener, address("::", 0)));
    assert_ok(rdma_listen(listener, 1));
}

TEST(the_ipv6_wildcard_takes_ipv4_requests)
{
    listen_on_ipv6_wildcard(0);
    request(NULL);
    ck_assert_int_eq(rdma_get_peer_addr(server)->sa_family, AF_INET);
}

TEST(afonly_keeps_ipv4_requests_from_the_ipv6_wildcard)
{
    listen_on_ipv6_wildcard(1);
    client = routed_id(RDMA_PS_TCP, port_of(listener));
    add_qp(client);
    assert_ok(rdma_connect(client, NULL));
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_REJECTED).status, REJECT_NO_LISTENER);
}

TEST(a_route_gives_a_device_a_source_and_one_path)
{
    client = routed_id(RDMA_PS_TCP, 7471);
    const struct rdma_route *route = &client->route;
    struct ibv_port_attr port;

    assert_ok(ibv_query_port(client->verbs, client->port_num, &port));
    ck_assert_int_eq(route->num_paths, 1);
    ck_assert_int_eq(route->path_rec->mtu, port.active_mtu);
    ck_assert_mem_eq(&route->path_rec->dgid.raw[12], &route->addr.dst_sin.sin_addr, 4);
    ck_assert_mem_eq(&route->addr.src_sin, test_address(port_of(client)),
                     sizeof(struct sockaddr_in));
    ck_assert_uint_eq(ntohs(rdma_get_dst_port(client)), 7471);
}

TEST(each_end_knows_the_others_address_and_port)
{
    connect_pair();
    ck_assert_mem_eq(rdma_get_peer_addr(server), rdma_get_local_addr(client),
                     sizeof(struct sockaddr_in));
    ck_assert_mem_eq(rdma_get_peer_addr(client), rdma_get_local_addr(server),
                     sizeof(struct sockaddr_in));
}
