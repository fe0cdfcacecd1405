/* Carries datagrams between two agents, and loses, repeats and delays them. */
#include "network.h"

#include <stdlib.h>
#include <string.h>

struct flight {
    struct list link;
    uint64_t arrival_ns;
    struct node *to;
    uint8_t mad[CM_MAD_SIZE];
};

struct network network;
static struct list flights;

static struct node *node_of(struct cm_agent *agent)
{
    return container_of(agent, struct node, agent);
}

static struct node *other(const struct node *node)
{
    return node == &network.a ? &network.b : &network.a;
}

static uint64_t now_ns(struct cm_agent *agent UNUSED)
{
    return network.now_ns;
}

static uint64_t random_bits(struct cm_agent *agent UNUSED)
{
    return rng_next(&network.rng);
}

static void wake_at(struct cm_agent *agent, uint64_t time_ns)
{
    node_of(agent)->wake_ns = time_ns;
}

static void launch(struct node *to, const uint8_t *mad)
{
    struct flight *flight = malloc(sizeof(*flight));
    struct list *before = &flights;

    ck_assert_ptr_nonnull(flight);
    flight->to = to;
    flight->arrival_ns = network.now_ns + rng_between(&network.rng, 0, network.delay_max_ns);
    memcpy(flight->mad, mad, CM_MAD_SIZE);
    while (before->prev != &flights &&
           container_of(before->prev, struct flight, link)->arrival_ns > flight->arrival_ns)
        before = before->prev;
    list_append(before, &flight->link);
}

static void send_mad(struct cm_agent *agent, const struct cm_path *path, const uint8_t *mad)
{
    struct node *from = node_of(agent);

    if (!cm_message_decode(mad, CM_MAD_SIZE, &from->last_sent))
        ck_abort_msg("an agent sent a malformed message");
    from->sent[from->last_sent.kind]++;
    if (from->lose[from->last_sent.kind]) {
        from->lose[from->last_sent.kind]--;
        return;
    }
    if (!IN6_ARE_ADDR_EQUAL(&path->remote, &other(from)->address) ||
        rng_chance(&network.rng, network.loss_percent))
        return;
    launch(other(from), mad);
    if (rng_chance(&network.rng, network.duplicate_percent))
        launch(other(from), mad);
}

static int on_request(struct cm_connection *connection, const struct cm_message *message)
{
    struct node *node = node_of(connection->agent);

    if (node->verdict || node->end_count == ENDS_MAX)
        return node->verdict ? node->verdict : CM_REJECT_NO_RESOURCES;
    struct end *end = &node->ends[node->end_count++];

    *end = (struct end){.connection = connection, .heard = *message};
    connection->owner = end;
    return 0;
}

static void on_notice(struct cm_connection *connection, enum cm_notice notice,
                      const struct cm_message *message)
{
    struct end *end = connection->owner;

    end->notices[notice]++;
    end->heard = *message;
}

static void open_node(struct node *node, uint8_t number)
{
    static const struct cm_agent_ops ops = {now_ns,   random_bits, wake_at,
                                            send_mad, on_request,  on_notice};

    node->address = (struct in6_addr){.s6_addr = {0x20, 0x01, 0x0d, 0xb8, [15] = number}};
    node->wake_ns = UINT64_MAX;
    cm_agent_init(&node->agent, &ops, number);
}

void network_open(void)
{
    memset(&network, 0, sizeof(network));
    network.rng.state = test_seed();
    list_init(&flights);
    open_node(&network.a, 1);
    open_node(&network.b, 2);
}

static void release_all(struct node *node)
{
    node->verdict = CM_REJECT_INVALID_SERVICE;
    for (size_t i = 0; i < node->end_count; i++)
        release(&node->ends[i]);
}

static void close_node(struct node *node)
{
    ck_assert(list_is_empty(&node->agent.connections));
    ck_assert_uint_eq(node->agent.by_id.count + node->agent.by_peer.count + node->agent.by_qp.count,
                      0);
    cm_agent_clear(&node->agent);
}

void network_close(void)
{
    release_all(&network.a);
    release_all(&network.b);
    run_for(LONGER_THAN_ANY_TIMER);
    ck_assert(list_is_empty(&flights));
    close_node(&network.a);
    close_node(&network.b);
}

void run_for(uint64_t duration_ns)
{
    uint64_t until = network.now_ns + duration_ns;

    for (;;) {
        struct flight *flight = list_first(&flights, struct flight, link);
        struct node *sleeper = network.a.wake_ns < network.b.wake_ns ? &network.a : &network.b;
        uint64_t next = MIN(flight ? flight->arrival_ns : UINT64_MAX, sleeper->wake_ns);

        network.now_ns = MIN(next, until);
        if (next > until)
            return;
        if (flight && flight->arrival_ns == next) {
            list_remove(&flight->link);
            cm_agent_receive(&flight->to->agent, &other(flight->to)->address, &flight->to->address,
                             flight->mad, CM_MAD_SIZE);
            free(flight);
        } else {
            sleeper->wake_ns = UINT64_MAX;
            cm_agent_expire(&sleeper->agent);
        }
    }
}

static struct cm_message offer(enum cm_kind kind, uint32_t qpn)
{
    struct cm_message message = {.kind = kind, .terms.qpn = qpn};

    memcpy(message.private_data, &qpn, sizeof(qpn));
    return message;
}

struct end *start(struct node *from, enum cm_kind kind, uint32_t qpn)
{
    struct cm_message request = offer(kind, qpn);
    struct end *end = &from->ends[from->end_count++];

    ck_assert_uint_le(from->end_count, ENDS_MAX);
    request.path = (struct cm_path){
        .local = from->address, .remote = other(from)->address, .mtu = 3, .ack_timeout = 17};
    ck_assert_int_eq(cm_connect(&from->agent, &request, end, &end->connection), 0);
    return end;
}

int accept_with(struct end *end, uint32_t qpn)
{
    struct cm_message answer = offer(CM_REP, qpn);

    return cm_accept(end->connection, &answer);
}

void release(struct end *end)
{
    if (end->connection)
        cm_release(end->connection);
    end->connection = NULL;
}

void inject(struct node *to, const struct in6_addr *source, const struct cm_message *message)
{
    uint8_t mad[CM_MAD_SIZE];

    cm_message_encode(message, mad);
    cm_agent_receive(&to->agent, source, &to->address, mad, sizeof(mad));
}
