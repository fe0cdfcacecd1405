/* The UDP port space, in which a client asks which UD queue pair serves a port. */
#include "fixture.h"

#define SERVICE_UNSUPPORTED 1
#define SERVICE_REJECTED 2

static void listen_for_datagrams(void)
{
    open_channels();
    listener = new_id(server_channel, RDMA_PS_UDP);
    assert_ok(rdma_listen(listener, 1));
}

TEST_FIXTURE(listen_for_datagrams, close_channels);

/* With no queue pair of its own, which MANA's own formats could not give it. */
static struct event ask(uint16_t port, bool answered)
{
    struct rdma_conn_param question = {.private_data = "who?", .private_data_len = 5};
    struct event asked = {0};

    client = routed_id(RDMA_PS_UDP, port);
    assert_ok(rdma_connect(client, &question));
    if (answered)
        asked = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST);
    server = asked.id;
    return asked;
}

TEST(the_answer_names_a_queue_pair_its_key_and_the_way_there)
{
    struct rdma_conn_param answer = {.private_data = "me", .private_data_len = 3, .qp_num = 0x123};
    struct event asked = ask(port_of(listener), true);

    ck_assert_str_eq((char *)asked.private_data, "who?");
    assert_ok(rdma_accept(server, &answer));
    struct event answered = expect(client_channel, RDMA_CM_EVENT_ESTABLISHED);

    ck_assert_str_eq((char *)answered.private_data, "me");
    ck_assert_uint_eq(answered.ud.qp_num, 0x123);
    ck_assert_uint_eq(answered.ud.qkey, RDMA_UDP_QKEY);
    ck_assert(answered.ud.ah_attr.is_global);
    ck_assert_mem_eq(&answered.ud.ah_attr.grh.dgid, &client->route.path_rec->dgid, 16);
}

TEST(a_rejected_question_is_unreachable)
{
    ask(port_of(listener), true);
    assert_ok(rdma_reject(server, NULL, 0));
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_UNREACHABLE).status, SERVICE_REJECTED);
}

TEST(a_port_with_no_service_is_unreachable)
{
    uint16_t port = port_of(listener);

    destroy(&listener);
    ask(port, false);
    ck_assert_int_eq(expect(client_channel, RDMA_CM_EVENT_UNREACHABLE).status, SERVICE_UNSUPPORTED);
}
