/* Multicast, and the port space that takes XRC. */
#include <string.h>

#include "fixture.h"

TEST_FIXTURE(open_channels, close_channels);

static struct rdma_cm_id *bound_id(struct rdma_event_channel *channel)
{
    struct rdma_cm_id *id = new_id(channel, RDMA_PS_UDP);

    assert_ok(rdma_resolve_addr(id, NULL, test_address(0), WAIT_MS));
    expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
    struct ibv_qp_init_attr shape = {
        .cap = {4, 4, 1, 1, 16}, .qp_type = IBV_QPT_UD, .sq_sig_all = 1};

    assert_ok(rdma_create_qp(id, NULL, &shape));
    return id;
}

TEST(a_full_member_hears_a_send_only_one_which_does_not_hear_itself)
{
    struct rdma_cm_join_mc_attr_ex send_only = {
        RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
        RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, address("239.1.2.3", 0)};
    static char heard[2][64];
    struct ibv_wc wc;

    server = bound_id(server_channel);
    client = bound_id(client_channel);
    assert_ok(rdma_join_multicast(server, send_only.addr, NULL));
    assert_ok(rdma_join_multicast_ex(client, &send_only, NULL));
    expect(server_channel, RDMA_CM_EVENT_MULTICAST_JOIN);
    struct rdma_ud_param group = expect(client_channel, RDMA_CM_EVENT_MULTICAST_JOIN).ud;
    struct ibv_ah *ah = ibv_create_ah(client->pd, &group.ah_attr);
    struct ibv_mr *mr = rdma_reg_msgs(server, heard, sizeof(heard));

    ck_assert(group.qp_num == 0xffffff && group.qkey == RDMA_UDP_QKEY);
    assert_ok(rdma_post_recv(server, NULL, heard[0], sizeof(heard[0]), mr));
    assert_ok(rdma_post_recv(client, NULL, heard[1], sizeof(heard[1]), mr));
    assert_ok(rdma_post_ud_send(client, NULL, "hello", 6, NULL, IBV_SEND_INLINE, ah, group.qp_num));
    ck_assert(rdma_get_recv_comp(server, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
    ck_assert_str_eq(heard[0] + sizeof(struct ibv_grh), "hello");
    ck_assert_int_eq(ibv_poll_cq(client->recv_cq, 1, &wc), 0);
    assert_ok(rdma_leave_multicast(server, address("239.1.2.3", 0)));
    assert_ok(rdma_leave_multicast(client, address("239.1.2.3", 0)));
    ibv_destroy_ah(ah);
    rdma_dereg_mr(mr);
}

TEST(leaving_takes_back_the_unread_event_of_the_join)
{
    client = bound_id(client_channel);
    assert_ok(rdma_join_multicast(client, address("239.1.2.3", 0), NULL));
    ck_assert(has_event(client_channel, 0));
    assert_ok(rdma_leave_multicast(client, address("239.1.2.3", 0)));
    ck_assert(!has_event(client_channel, 0));
}

TEST(a_join_needs_a_device_datagrams_and_a_group_of_the_right_family)
{
    server = new_id(server_channel, RDMA_PS_UDP);
    assert_fails(rdma_join_multicast(server, address("239.1.2.3", 0), NULL), EINVAL);
    client = bound_id(client_channel);
    assert_fails(rdma_join_multicast(client, address("192.0.2.1", 0), NULL), EINVAL);
    assert_fails(rdma_join_multicast(client, address("ff0e::1", 0), NULL), EINVAL);
}

TEST(the_infiniband_port_space_connects_rc_apart_from_the_tcp_one)
{
    start_listener(RDMA_PS_IB, 1);
    client = routed_id(RDMA_PS_TCP, port_of(listener));
    add_qp(client);
    assert_ok(rdma_connect(client, NULL));
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_REJECTED).status, REJECT_NO_LISTENER);
    destroy(&client);
    client = routed_id(RDMA_PS_IB, port_of(listener));
    add_qp(client);
    assert_ok(rdma_connect(client, NULL));
    server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    establish(NULL);
    assert_carries(client, server);
}
