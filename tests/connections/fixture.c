/* Sets up and takes down the ends of connections. */
#include "fixture.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdlib.h>

struct rdma_event_channel *server_channel, *client_channel;
struct rdma_cm_id *listener, *server, *client;

void open_channels(void)
{
    server_channel = rdma_create_event_channel();
    client_channel = rdma_create_event_channel();
    ck_assert_msg(server_channel && client_channel, "no channel: %s", strerror(errno));
}

void destroy(struct rdma_cm_id **id)
{
    if (*id && (*id)->qp)
        rdma_destroy_qp(*id);
    if (*id)
        assert_ok(rdma_destroy_id(*id));
    *id = NULL;
}

void close_channels(void)
{
    destroy(&client);
    destroy(&server);
    destroy(&listener);
    rdma_destroy_event_channel(client_channel);
    rdma_destroy_event_channel(server_channel);
}

struct sockaddr *address(const char *text, uint16_t port)
{
    static union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } results[4];
    static unsigned next;
    __typeof__(&results[0]) result = &results[next++ % 4];

    result->ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET, .sin6_port = htons(port)};
    if (inet_pton(AF_INET, text, &result->ipv4.sin_addr) != 1) {
        result->ipv6.sin6_family = AF_INET6;
        ck_assert_int_eq(inet_pton(AF_INET6, text, &result->ipv6.sin6_addr), 1);
    }
    return &result->any;
}

struct sockaddr *test_address(uint16_t port)
{
    const char *chosen = getenv("RNIC_TEST_ADDRESS");

    return address(chosen ? chosen : "127.0.0.1", port);
}

uint16_t port_of(struct rdma_cm_id *id)
{
    return ntohs(rdma_get_src_port(id));
}

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
    struct rdma_cm_id *id;

    assert_ok(rdma_create_id(channel, &id, NULL, space));
    return id;
}

bool has_event(struct rdma_event_channel *channel, int wait_ms)
{
    struct pollfd readable = {.fd = channel->fd, .events = POLLIN};

    return poll(&readable, 1, wait_ms) == 1;
}

struct event expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
    struct rdma_cm_event *event;

    ck_assert_msg(has_event(channel, WAIT_MS), "no %s came", rdma_event_str(type));
    assert_ok(rdma_get_cm_event(channel, &event));
    ck_assert_msg(event->event == type, "%s with status %d came in place of %s",
                  rdma_event_str(event->event), event->status, rdma_event_str(type));
    struct event kept = {
        .id = event->id,
        .listen_id = event->listen_id,
        .status = event->status,
        .conn = event->param.conn,
        .ud = event->param.ud,
    };

    if (kept.conn.private_data_len)
        memcpy(kept.private_data, kept.conn.private_data, kept.conn.private_data_len);
    assert_ok(rdma_ack_cm_event(event));
    return kept;
}

void start_listener(enum rdma_port_space space, int backlog)
{
    listener = new_id(server_channel, space);
    assert_ok(rdma_bind_addr(listener, address("0.0.0.0", 0)));
    assert_ok(rdma_listen(listener, backlog));
}

struct rdma_cm_id *routed_id(enum rdma_port_space space, uint16_t port)
{
    struct rdma_cm_id *id = new_id(client_channel, space);

    assert_ok(rdma_resolve_addr(id, NULL, test_address(port), WAIT_MS));
    expect(client_channel, RDMA_CM_EVENT_ADDR_RESOLVED);
    assert_ok(rdma_resolve_route(id, WAIT_MS));
    expect(client_channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
    return id;
}

void add_qp(struct rdma_cm_id *id)
{
    struct ibv_qp_init_attr wanted = {.cap = {4, 4, 1, 1, 0}, .qp_type = id->qp_type};

    assert_ok(rdma_create_qp(id, NULL, &wanted));
}

struct event request(struct rdma_conn_param *offer)
{
    client = routed_id(listener->ps, port_of(listener));
    add_qp(client);
    assert_ok(rdma_connect(client, offer));
    struct event event = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST);

    server = event.id;
    return event;
}

struct event establish(struct rdma_conn_param *answer)
{
    add_qp(server);
    assert_ok(rdma_accept(server, answer));
    struct event event = expect(client_channel, RDMA_CM_EVENT_ESTABLISHED);

    ck_assert_ptr_eq(expect(server_channel, RDMA_CM_EVENT_ESTABLISHED).id, server);
    return event;
}

void connect_pair(void)
{
    start_listener(RDMA_PS_TCP, 1);
    request(NULL);
    establish(NULL);
}

void assert_carries(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
    char sent[] = "over rdma_cm", received[sizeof(sent)] = "";
    struct ibv_mr *source = rdma_reg_msgs(from, sent, sizeof(sent));
    struct ibv_mr *sink = rdma_reg_msgs(to, received, sizeof(received));
    struct ibv_wc completion;

    ck_assert(source && sink);
    assert_ok(rdma_post_recv(to, NULL, received, sizeof(received), sink));
    assert_ok(rdma_post_send(from, NULL, sent, sizeof(sent), source, IBV_SEND_SIGNALED));
    ck_assert_int_eq(rdma_get_send_comp(from, &completion), 1);
    ck_assert_int_eq(completion.status, IBV_WC_SUCCESS);
    ck_assert_int_eq(rdma_get_recv_comp(to, &completion), 1);
    ck_assert_int_eq(completion.status, IBV_WC_SUCCESS);
    ck_assert_str_eq(received, sent);
    assert_ok(rdma_dereg_mr(source));
    assert_ok(rdma_dereg_mr(sink));
}

struct ibv_qp_attr attributes_of(struct rdma_cm_id *id)
{
    int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
               IBV_QP_DEST_QPN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC |
               IBV_QP_ACCESS_FLAGS;
    struct ibv_qp_init_attr created;
    struct ibv_qp_attr attributes;

    assert_ok(ibv_query_qp(id->qp, &attributes, mask, &created));
    return attributes;
}
