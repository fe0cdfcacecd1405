/* Connecting, accepting and rejecting, and what the two sides tell each other. */
#include "fixture.h"

#define REQUEST_DATA 56
#define ACCEPT_DATA 196
#define REJECT_DATA 148

static uint8_t data[UINT8_MAX];

static void listen_with_data(void)
{
    struct rng rng = {test_seed()};

    rng_fill(&rng, data, sizeof(data));
    open_channels();
    start_listener(RDMA_PS_TCP, 2);
}

TEST_FIXTURE(listen_with_data, close_channels);

#define WITH_DATA(size)                                                                            \
    (&(struct rdma_conn_param){.private_data = data, .private_data_len = (size)})

TEST(a_connection_carries_data_both_ways)
{
    ck_assert_ptr_eq(request(NULL).listen_id, listener);
    establish(NULL);
    assert_carries(client, server);
    assert_carries(server, client);
}

TEST(private_data_arrives_whole)
{
    struct event asked = request(WITH_DATA(REQUEST_DATA));
    struct event answered = establish(WITH_DATA(ACCEPT_DATA));

    ck_assert_uint_eq(asked.conn.private_data_len, REQUEST_DATA);
    ck_assert_mem_eq(asked.private_data, data, REQUEST_DATA);
    ck_assert_uint_eq(answered.conn.private_data_len, ACCEPT_DATA);
    ck_assert_mem_eq(answered.private_data, data, ACCEPT_DATA);
}

TEST(short_private_data_is_padded_with_zeros)
{
    struct event asked = request(WITH_DATA(3));

    memset(data + 3, 0, sizeof(data) - 3);
    ck_assert_mem_eq(asked.private_data, data, REQUEST_DATA);
}

TEST(a_request_refuses_one_byte_too_many)
{
    client = routed_id(RDMA_PS_TCP, port_of(listener));
    add_qp(client);
    assert_fails(rdma_connect(client, WITH_DATA(REQUEST_DATA + 1)), EINVAL);
}

TEST(a_rejection_carries_its_reason_and_data)
{
    request(NULL);
    assert_ok(rdma_reject(server, data, REJECT_DATA));
    struct event rejected = expect(client_channel, RDMA_CM_EVENT_REJECTED);

    ck_assert_int_eq(rejected.status, REJECT_BY_PROGRAM);
    ck_assert_mem_eq(rejected.private_data, data, REJECT_DATA);
}

TEST(a_port_with_no_listener_is_rejected)
{
    uint16_t port = port_of(listener);

    destroy(&listener);
    client = routed_id(RDMA_PS_TCP, port);
    add_qp(client);
    assert_ok(rdma_connect(client, NULL));
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_REJECTED).status, REJECT_NO_LISTENER);
}

TEST(a_port_that_has_only_connections_left_is_rejected)
{
    uint16_t port = port_of(listener);

    request(NULL);
    establish(NULL);
    destroy(&listener);
    struct rdma_cm_id *late = routed_id(RDMA_PS_TCP, port);

    add_qp(late);
    assert_ok(rdma_connect(late, NULL));
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_REJECTED).status, REJECT_NO_LISTENER);
    destroy(&late);
    assert_carries(client, server);
}

TEST(depths_and_retry_counts_reach_the_right_queue_pair)
{
    struct rdma_conn_param offer = {
        .responder_resources = 2, .initiator_depth = 4, .retry_count = 5, .rnr_retry_count = 3};
    struct rdma_conn_param answer = {
        .responder_resources = 4, .initiator_depth = 2, .rnr_retry_count = 6};
    struct event asked = request(&offer);

    ck_assert_uint_eq(asked.conn.responder_resources, 4);
    ck_assert_uint_eq(asked.conn.initiator_depth, 2);
    ck_assert_uint_eq(asked.conn.qp_num, client->qp->qp_num);
    establish(&answer);
    struct ibv_qp_attr active = attributes_of(client), passive = attributes_of(server);

    ck_assert(active.max_rd_atomic == 4 && active.max_dest_rd_atomic == 2);
    ck_assert(passive.max_rd_atomic == 2 && passive.max_dest_rd_atomic == 4);
    ck_assert(active.retry_cnt == 5 && passive.retry_cnt == 5);
    ck_assert(active.rnr_retry == 6 && passive.rnr_retry == 3);
    ck_assert_uint_eq(active.dest_qp_num, server->qp->qp_num);
}

TEST(a_queue_pair_with_no_responder_resources_cannot_be_read)
{
    request(&(struct rdma_conn_param){.responder_resources = 1});
    establish(&(struct rdma_conn_param){.initiator_depth = 1});
    ck_assert(attributes_of(client).qp_access_flags & IBV_ACCESS_REMOTE_READ);
    ck_assert(!(attributes_of(server).qp_access_flags & IBV_ACCESS_REMOTE_READ));
}

TEST(the_type_of_service_and_the_timeout_reach_the_queue_pair)
{
    uint8_t tos = 0x68, timeout = 12;

    client = new_id(client_channel, RDMA_PS_TCP);
    assert_ok(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1));
    assert_ok(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
    assert_ok(rdma_resolve_addr(client, NULL, test_address(port_of(listener)), WAIT_MS));
    expect(client_channel, RDMA_CM_EVENT_ADDR_RESOLVED);
    assert_ok(rdma_resolve_route(client, WAIT_MS));
    expect(client_channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
    add_qp(client);
    assert_ok(rdma_connect(client, NULL));
    server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    establish(NULL);
    ck_assert_uint_eq(attributes_of(client).timeout, timeout);
    ck_assert_uint_eq(attributes_of(client).ah_attr.grh.traffic_class, tos);
    ck_assert_uint_eq(attributes_of(server).ah_attr.grh.traffic_class, tos);
}

static void move_qp(struct ibv_qp *qp, enum ibv_qp_state state)
{
    struct ibv_qp_attr attributes = {.qp_state = state};
    int mask;

    assert_ok(rdma_init_qp_attr(client, &attributes, &mask));
    assert_ok(ibv_modify_qp(qp, &attributes, mask));
}

/* Leaves the client with the reply read and its own queue pair ready, and the server waiting. */
static struct ibv_qp *connect_own_qp(void)
{
    client = routed_id(RDMA_PS_TCP, port_of(listener));
    add_qp(client);
    struct ibv_qp *qp = client->qp;

    client->qp = NULL;
    assert_ok(rdma_connect(client, &(struct rdma_conn_param){.qp_num = qp->qp_num}));
    server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    add_qp(server);
    assert_ok(rdma_accept(server, NULL));
    expect(client_channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
    for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
        move_qp(qp, state);
    ck_assert(!has_event(server_channel, 0));
    return qp;
}

TEST(a_program_that_moves_its_own_queue_pair_says_when_it_is_ready)
{
    struct ibv_qp *qp = connect_own_qp();

    assert_ok(rdma_establish(client));
    expect(server_channel, RDMA_CM_EVENT_ESTABLISHED);
    client->qp = qp;
    assert_carries(client, server);
}

TEST(early_data_establishes_the_connection_through_notify)
{
    struct ibv_qp *qp = connect_own_qp();

    client->qp = qp;
    assert_carries(client, server);
    assert_ok(rdma_notify(server, IBV_EVENT_COMM_EST));
    expect(server_channel, RDMA_CM_EVENT_ESTABLISHED);
    assert_fails(rdma_notify(server, IBV_EVENT_COMM_EST), EISCONN);
}

TEST(requests_beyond_the_backlog_come_later)
{
    struct rdma_cm_id *clients[3];

    for (int i = 0; i < 3; i++) {
        clients[i] = routed_id(RDMA_PS_TCP, port_of(listener));
        add_qp(clients[i]);
    }
    for (int i = 0; i < 3; i++)
        assert_ok(rdma_connect(clients[i], NULL));
    for (int i = 0; i < 3; i++) {
        server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
        assert_ok(rdma_reject(server, NULL, 0));
        destroy(&server);
    }
    for (int i = 0; i < 3; i++)
        expect(client_channel, RDMA_CM_EVENT_REJECTED);
    for (int i = 0; i < 3; i++)
        destroy(&clients[i]);
}
